"""Closed buckets, shipped from a real daemon to two real ClickHouse shards, and queried there."""
import fcntl
import os
import re
import shutil
import signal
import time

import pytest

import clickhouse
from fleet_queries import QueryCases
from programs import complaint, execute
from protocol import SOURCE
from reports import rows_of
from shipping import (ODD_NAME, become_another_machine, closed, following, hours_of,
                      sample_an_hour, ship, totals)


@pytest.fixture(scope="module")
def shards():
    with clickhouse.Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(shards):
    shards.empty()
    return shards


@pytest.fixture(scope="module")
def past(shared_host):
    return sample_an_hour(shared_host)


@pytest.fixture
def three_hours(past):
    """Three closed hours, and a fourth that is still open."""
    past.live(4, 1, afresh=True)
    return past


def test_closed_buckets_are_whole_hours_with_what_a_fleet_needs(three_hours):
    host = three_hours.host
    result, rows = closed(host)
    assert sorted({row["time"] for row in rows}) == [three_hours.start_of(n) for n in (4, 3, 2)]
    for event, value in hours_of(three_hours, 3).items():
        assert sum(row["value"] for row in rows if row["event"] == event) == value
    asked = host.query("object,symbol", symbol="serve", since=f"@{three_hours.start_of(2)}",
                       until=f"@{three_hours.start_of(1)}")["rows"][0]
    (row,) = rows_of({"rows": rows}, symbol="serve", event="cpu-clock", bucket=result["position"])
    assert row.items() >= {
        "host": os.uname().nodename, "cpu_model": host.report("events")["cpu"],
        "native": "cpu-clock", "source": "software", "unit": "ns", "service": "web.service",
        "workload": "web.service", "causes": [], "cause_values": [],
        **{key: asked[key] for key in ("object", "build_id", "samples", "value")}}.items()
    assert closed(host, "--after", rows[0]["bucket"])[1] == rows[len(rows) // 3:]
    again, nothing = closed(host, "--after", result["position"])
    assert (again["position"], again["gap"], nothing) == (result["position"], False, [])

    for words, cause in ((["--closed", "--comm", "app"], "leave out comm"),
                         (["--closed", "--after", "yesterday"], "not a position"),
                         (["--after", "1"], "give closed too")):
        assert cause in complaint(host.ctl("export", "-f", "jsonl", *words, check=False), 2)
    assert "for jsonl" in complaint(host.ctl("export", "-f", "csv", "--closed", check=False), 2)
    assert "only root" in complaint(
        host.ctl("export", "-f", "jsonl", "--closed", uid=4242, check=False), 1)


def test_hosts_spread_over_shards_and_shipping_again_adds_nothing(three_hours, cluster, tmp_path):
    names = [f"web{i}" for i in range(4)]
    for number, name in enumerate(names):
        become_another_machine(three_hours.host, number)
        ship(three_hours.host, cluster, tmp_path / name, CACHEMON_HOST=name)
    assert totals(cluster) == hours_of(three_hours, 3 * len(names))
    held = [{row["host"] for row in shard.select("SELECT host FROM cachemon.samples_local")}
            for shard in cluster.shards]
    assert all(held) and sorted([*held[0], *held[1]]) == names

    assert "shipped 0 rows" in ship(three_hours.host, cluster, tmp_path / "web0").stderr
    for name in "web0", "renamed') OR 1 --\\":
        again = ship(three_hours.host, cluster, tmp_path / f"lost-{len(name)}", CACHEMON_HOST=name,
                     CLICKHOUSE_URL=cluster.shards[1].url + "/")
        assert f"left out {len(closed(three_hours.host)[1])} rows" in again.stderr
    assert totals(cluster) == hours_of(three_hours, 3 * len(names))

    stored = cluster.select("SELECT DISTINCT service, build_id, symbol FROM cachemon.samples")
    assert rows_of({"rows": stored}, symbol=ODD_NAME[:-1].decode() + "\\xc3")
    assert rows_of({"rows": stored}, service="batch.service", build_id=None, symbol=None)


def test_a_crash_after_the_insert_counts_nothing_twice(three_hours, cluster, tmp_path):
    """Not even if the buckets then change, which the daemon never does to a closed one."""
    (tmp_path / "curl").write_text(f'#!/bin/sh\n{shutil.which("curl")} "$@"\n'
                                   'case $* in *INSERT*) kill -KILL 0; esac\n')
    (tmp_path / "curl").chmod(0o755)
    crashed = ship(three_hours.host, cluster, tmp_path / "state", path=tmp_path, check=False)
    assert crashed.returncode == -signal.SIGKILL and not (tmp_path / "state/position").exists()
    assert totals(cluster) == hours_of(three_hours, 3)

    cluster.forget_shipments()
    rename = "UPDATE name SET name = ? WHERE name = ?"
    with three_hours.database() as db:
        assert db.execute(rename, ["named_late", "serve"]).rowcount
    try:
        ship(three_hours.host, cluster, tmp_path / "state")
    finally:
        with three_hours.database() as db:
            db.execute(rename, ["serve", "named_late"])
    assert totals(cluster) == hours_of(three_hours, 3)
    assert [path.name for path in (tmp_path / "state").iterdir()] == ["position"]


def test_an_outage_of_a_week_drops_nothing(past, cluster, tmp_path):
    past.live(7 * 24 + 6, 7 * 24 + 4, afresh=True)
    ship(past.host, cluster, tmp_path)
    (owner,) = (shard for shard in cluster.shards
                if shard.select("SELECT 1 FROM cachemon.samples_local LIMIT 1"))
    (other,) = set(cluster.shards) - {owner}
    owner.kill()
    try:
        past.live(7 * 24 + 3, 1)
        for shard in owner, other:
            failed = ship(past.host, cluster, tmp_path, check=False, CLICKHOUSE_URL=shard.url)
            assert "the rows wait" in complaint(failed, 1)
    finally:
        owner.start()
        owner.wait()
    assert closed(past.host)[0]["more"], "the backlog should take more than one reply"
    assert "missing" not in ship(past.host, cluster, tmp_path).stderr
    assert totals(cluster) == hours_of(past, 7 * 24 + 5)

    # By now these hours have been rolled up into days, and their finer buckets have gone.
    (tmp_path / "position").unlink()
    cluster.forget_shipments()
    ship(past.host, cluster, tmp_path)
    assert totals(cluster) == hours_of(past, 7 * 24 + 5)


def test_an_outage_beyond_retention_is_told_and_shipping_goes_on(past, cluster, tmp_path):
    past.live(11 * 24, 11 * 24 - 1, afresh=True)
    ship(past.host, cluster, tmp_path)
    past.live(10 * 24, 1)
    assert "hours may be missing" in ship(past.host, cluster, tmp_path).stderr
    assert totals(cluster, f"time >= {past.start_of(8 * 24)}") == hours_of(past, 8 * 24 - 1)
    assert "missing" not in ship(past.host, cluster, tmp_path).stderr


def test_a_refusal_is_explained_and_loses_nothing(three_hours, cluster, tmp_path):
    def refused(status, **settings):
        return complaint(ship(three_hours.host, cluster, tmp_path, check=False, **settings), status)

    assert "set CLICKHOUSE_URL" in refused(2, CLICKHOUSE_URL="")
    no_folder = ship(three_hours.host, cluster, "--follow", check=False)
    assert "give one folder" in complaint(no_folder, 2)
    assert "password" in refused(1, CLICKHOUSE_PASSWORD="wrong")
    folder = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert "another cachemon-ship" in refused(1)
    os.close(folder)
    assert totals(cluster) == {}
    ship(three_hours.host, cluster, tmp_path)
    assert totals(cluster) == hours_of(three_hours, 3)


def test_a_sidecar_ships_the_last_hours_and_the_rest_follows_once(three_hours, cluster, tmp_path):
    host = three_hours.host
    program = host.burner("last_words", 50)

    def run_and_total():
        host.run(program, cgroup="last.service")
        host.settle()
        return {event: host.query("symbol", event=event, since="6h")["total"]["value"]
                for event in host.run_totals}

    with following(three_hours.host, cluster, tmp_path) as sidecar:
        assert "shipped" in sidecar.stderr.readline()
        pause = int(re.search(r"next run in (\d+) s", sidecar.stderr.readline())[1])
        assert 0 < pause <= 3600 and 590 < (time.time() + pause) % 3600 < 3330
        assert totals(cluster) == hours_of(three_hours, 3)
        before_shutdown = run_and_total()
        sidecar.terminate()
        assert sidecar.wait(60) == 0, sidecar.stderr.read()
    assert totals(cluster) == before_shutdown

    assert host.stop() == 0
    host.start(**three_hours.settings)
    after_return = run_and_total()
    assert ship(three_hours.host, cluster, tmp_path).stderr == "cachemon-ship: shipped 0 rows\n"
    ship(three_hours.host, cluster, "--last", tmp_path)
    assert totals(cluster) == after_return != before_shutdown
    # Were any sealed row to have changed its key, it would now be there twice.
    cluster.forget_shipments()
    ship(three_hours.host, cluster, tmp_path / "position-lost")
    assert totals(cluster) == after_return


def test_only_the_trusted_may_seal_and_only_so_often(three_hours, cluster, tmp_path):
    host = three_hours.host
    assert "root" in complaint(host.ctl("seal", uid=4242, check=False), 1)
    host.await_status("an hour with time left", lambda _: 2 < time.time() % 3600 < 3570)
    for _ in range(4):
        host.report("seal")
    failed = ship(three_hours.host, cluster, "--last", tmp_path, check=False)
    assert failed.returncode == 1 and "sealed 4 times" in failed.stderr
    assert totals(cluster) == hours_of(three_hours, 4)


def test_the_shippers_units_are_valid(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    for name in "cachemon-ship.service", "cachemon-ship-last.service":
        service = (SOURCE / f"systemd/{name}.in").read_text()
        (tmp_path / name).write_text(service.replace("@bindir@", str(SOURCE / "systemd")))
    shutil.copy(SOURCE / "systemd/cachemon-ship.timer", tmp_path)
    assert "cachemon" not in execute("systemd-analyze", "verify", *tmp_path.iterdir()).stderr


class TestQueries(QueryCases):
    pass
