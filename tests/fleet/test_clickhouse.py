"""Tables, queries and the shipper on a current ClickHouse and Debian's, and across an upgrade."""
import re
import socket

import pytest

import clickhouse
from clickhouse import script
from current_clickhouse import Embedded
from fleet_queries import QueryCases, made_up, picked
from past import Past
from planted_waits import MS, Planter
from pods import LAYOUTS, Node
from programs import complaint, execute
from protocol import SOURCE
from shipping import (become_another_machine, closed, following, hours_of, sample_an_hour, ship,
                      totals)

FIRST_RELEASE = "75bff07"
COLUMNS = ("SELECT table, name, type FROM system.columns WHERE database = 'cachemon' "
           "ORDER BY table, name")


def released(path):
    shown = execute("git", "-C", SOURCE, "show", f"{FIRST_RELEASE}:{path}", check=False)
    return shown.stdout or pytest.skip("the first release is only in a full clone")


@pytest.fixture(scope="module")
def debians():
    with clickhouse.Cluster() as cluster:
        yield cluster


@pytest.fixture
def shards(debians):
    debians.use_shards(2)
    debians.make_anew(script("tables"))
    return debians


@pytest.fixture
def current(tmp_path_factory):
    engine = Embedded(tmp_path_factory.mktemp("chdb"))
    try:
        engine.start()
        engine.make_anew(script("tables"))
        yield engine
    finally:
        engine.stop()


@pytest.fixture(params=["shards", "current"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def past(shared_host):
    return sample_an_hour(shared_host)


@pytest.fixture
def three_hours(past):
    past.live(4, 1, afresh=True)
    return past


@pytest.fixture
def first_shipper(tmp_path):
    path = tmp_path / "first-shipper"
    path.write_text(released("systemd/cachemon-ship"))
    path.chmod(0o755)
    return path


class TestQueries(QueryCases):
    @pytest.fixture
    def cluster(self, current):
        return current


def test_a_renamed_host_counts_once_with_its_position_or_without(past, either, tmp_path):
    past.live(7, 5, afresh=True)
    ship(past.host, either, tmp_path, CACHEMON_HOST="first")
    past.live(4, 3)
    ship(past.host, either, tmp_path, CACHEMON_HOST="second")
    past.live(2, 1)
    ship(past.host, either, tmp_path / "position-lost", CACHEMON_HOST="third")
    assert totals(either) == hours_of(past, 6)
    for name in "first", "second", "third":
        assert totals(either, f"host = '{name}'") == hours_of(past, 2)


def test_a_new_shard_counts_nothing_twice(past, shards, tmp_path):
    def ship_all(folder):
        for number in range(4):
            become_another_machine(past.host, number)
            ship(past.host, shards, folder / str(number), CACHEMON_HOST=f"web{number}")

    past.live(5, 3, afresh=True)
    shards.use_shards(1)
    ship_all(tmp_path)
    assert not shards.shards[1].select("SELECT 1 FROM cachemon.samples_local LIMIT 1")
    shards.use_shards(2)
    past.live(2, 1)
    ship_all(tmp_path / "position-lost")
    assert shards.shards[1].select("SELECT 1 FROM cachemon.samples_local LIMIT 1")
    assert totals(shards) == hours_of(past, 4 * 4)

    # The control: it is only the list of what has arrived that prevents it.
    shards.forget_shipments()
    ship_all(tmp_path / "lost-again")
    assert totals(shards)["cpu-clock"] > hours_of(past, 4 * 4)["cpu-clock"]


def test_the_first_releases_tables_take_todays_rows_and_can_be_upgraded(past, either, tmp_path):
    fresh = either.select(COLUMNS)
    either.make_anew(released("schema/clickhouse/tables.sql"))
    past.live(5, 3, afresh=True)
    for folder in "state", "position-lost":
        assert "run upgrade.sql" in ship(past.host, either, tmp_path / folder).stderr
    assert totals(either) == hours_of(past, 2)

    either.on_each(script("upgrade") + script("tables"))
    assert either.select(COLUMNS) == fresh
    past.live(2, 1)
    said = ship(past.host, either, tmp_path / "lost-again").stderr
    assert f"left out {len(closed(past.host)[1]) // 2} rows" in said and "upgrade" not in said
    assert totals(either) == hours_of(past, 4)
    assert totals(either, "workload = ''") == hours_of(past, 2)
    either.on_each(script("tables"))
    assert totals(either) == hours_of(past, 4)


def test_tables_sql_before_upgrade_sql_stops_no_shipper(three_hours, either, tmp_path):
    either.make_anew(released("schema/clickhouse/tables.sql"))
    with pytest.raises(AssertionError, match="boot"):
        either.on_each(script("tables"))
    ship(three_hours.host, either, tmp_path)
    assert totals(either) == hours_of(three_hours, 3)
    either.on_each(script("upgrade") + script("tables"))
    assert "shipped 0 rows" in ship(three_hours.host, either, tmp_path / "lost").stderr


def test_the_first_releases_shipper_and_queries_work_on_todays_tables(
        three_hours, either, first_shipper, tmp_path):
    for folder in "state", "position-lost":
        ship(three_hours.host, either, tmp_path / folder, shipper=first_shipper)
    assert "shipped 0 rows" in ship(three_hours.host, either, tmp_path / "state").stderr
    assert totals(either) == hours_of(three_hours, 3)

    either.empty()
    for host, build_id, rate in ("a", "aa", 10), ("b", "aa", 10), ("c", "bb", 50):
        either.insert([made_up(host, event, value, 3 if rate == 10 else 1, build_id=build_id)
                       for event, value in (("cpu-clock", 10**9), ("llc-miss", rate))])
    for query, member, value in (("top_functions", "total", 70), ("odd_hosts", "host", "c"),
                                 ("build_change", "target_build", "bb")):
        assert picked(either.select(released(f"schema/clickhouse/{query}.sql")), member) == \
            [(value,)]


def test_one_server_needs_no_cluster(three_hours, either, tmp_path):
    tables = script("tables")
    if isinstance(either, Embedded):
        either.start(has_cluster=False)
        tables += script("ttl")
    either.make_anew(execute("sed", "s/_local//g", input=tables).stdout)
    assert not either.select("SELECT name FROM system.tables WHERE engine = 'Distributed'")
    for name in "first", "renamed":
        ship(three_hours.host, either, tmp_path / name, CACHEMON_HOST=name)
    assert totals(either) == hours_of(three_hours, 3)


def test_the_shipper_needs_each_grant_and_can_read_no_sample(three_hours, current, tmp_path):
    """The embedded engine can make no role, so its one user is given the role's grants."""
    statements = re.sub(r"--.*", "", script("grants")).split(";")[:-1]
    for statement in statements:
        current.select("EXPLAIN AST " + statement)
    grants = re.findall(r"^(GRANT .*) TO cachemon_shipper;", script("grants"), re.M)
    assert len(grants) == len(statements) - 1

    for number, missing in enumerate(grants):
        current.start(grants=[grant for grant in grants if grant != missing])
        become_another_machine(three_hours.host, number)
        done = ship(three_hours.host, current, tmp_path / str(number), CACHEMON_HOST=f"web{number}",
                    check=False)
        if "cachemon.shipped" in missing:
            assert done.returncode == 0 and "grants.sql" in done.stderr
        else:
            assert "Not enough privileges" in complaint(done, 1)

    current.start(grants=grants)
    for number in range(len(grants)):
        become_another_machine(three_hours.host, number)
        for folder in str(number), f"lost{number}":
            said = ship(three_hours.host, current, tmp_path / folder, CACHEMON_HOST=f"web{number}")
            assert "grants.sql" not in said.stderr
    for column in "symbol", "workload", "value":
        with pytest.raises(AssertionError, match="Not enough privileges"):
            current.select(f"SELECT {column} FROM cachemon.samples_local")
    current.start()
    assert totals(current) == hours_of(three_hours, 3 * len(grants))


def test_a_sidecar_outlives_a_failure_and_a_stop_ends_a_run_that_hangs(three_hours, shards,
                                                                       tmp_path):
    host = three_hours.host
    with following(host, shards, tmp_path, CLICKHOUSE_PASSWORD="wrong") as sidecar:
        assert "password" in sidecar.stderr.readline()
        assert "next run in 300 s" in sidecar.stderr.readline()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with following(host, shards, tmp_path, CLICKHOUSE_URL=url) as sidecar, silent.accept()[0]:
            silent.close()
            sidecar.terminate()
            assert sidecar.wait(60) == 1 and "the rows wait" in sidecar.stderr.read()
    ship(host, shards, tmp_path)
    assert totals(shards) == hours_of(three_hours, 4)


def test_the_ttl_drops_only_old_days(current):
    current.insert([made_up("web0", "cpu-clock", days, hours_ago=24 * days)
                    for days in (1, 398, 402)])
    current.on_each("SET mutations_sync = 2, alter_sync = 2;\n" + script("ttl"))
    assert totals(current) == {"cpu-clock": 1 + 398}
    assert len(current.select("SELECT bucket FROM cachemon.shipped")) == 2


def test_rows_name_pods_that_are_gone(host, either, tmp_path):
    node = Node(host)
    host.start(*node.options)
    program = host.burner("serve", 40)
    layouts = [name for name in LAYOUTS if name != "conmon"]
    pods = [f"cart-7d9c6b5f4-x2k8{letter}" for letter in "bcdfghjklm"][:len(layouts)]
    containers = [node.container("shop", pod, "web", layout) for pod, layout in zip(pods, layouts)]
    for cgroup in *(container.cgroup for container in containers), "getty@tty1.service", "plain":
        host.run(program, cgroup=cgroup)
    host.settle()
    total = host.query("symbol")["total"]["value"]
    past = Past(host)
    for container in containers:
        container.link.unlink()
    past.live(2, 1)

    ship(past.host, either, tmp_path)
    rows = either.select("SELECT * FROM cachemon.samples FINAL WHERE symbol = 'serve'")
    assert sorted(picked(rows, "workload", "namespace", "pod", "container")) == [
        (f"/{host.cgroup.name}/plain", None, None, None), ("getty@.service", None, None, None),
        *(("shop/cart", "shop", pod, "web") for pod in pods)]
    either.make_anew(released("schema/clickhouse/tables.sql"))
    ship(past.host, either, tmp_path / "again")
    assert totals(either) == {"cpu-clock": total}


def test_causes_reach_the_query_and_split_no_row(host, either, tmp_path):
    events = "page-faults/period=1/,cpu-clock,mem-wait"
    host.start(events=events)
    pid = host.run(host.compile("waits", """
        NAMED void hit(long *at) { *at = 1; }
        NAMED void chase(long *at) { *at = 2; }
        static void *page(void) { return mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
        int main(void) { hit(page()), chase(page()); }"""), cgroup="web.service")
    host.settle()
    waits = Planter(host, pid)
    for function, ms, cause in (("hit", 800, "false-sharing"), ("hit", 100, None),
                                ("hit", 200, "tlb"), ("chase", 400, "tlb")):
        waits.wait(function, ms, cause)
    waits.cpu_time("hit", 2000)
    assert host.stop() == 0
    waits.plant()
    host.start(events=events)
    host.report("seal")["time"]

    (row,) = (row for row in closed(host)[1]
              if (row["event"], row["symbol"]) == ("mem-wait", "hit"))
    assert (row["value"], row["causes"], row["cause_values"]) == \
        (1100 * MS, ["tlb", "false-sharing"], [200 * MS, 800 * MS])
    ship(host, either, tmp_path)
    assert picked(either.ask("waits_by_cause"), "workload", "cause", "estimated_seconds",
                  "share_of_cpu") == [("web.service", "false-sharing", 0.8, 0.4),
                                      ("web.service", "tlb", 0.6, 0.3),
                                      ("web.service", "unsure", 0.1, 0.05)]
