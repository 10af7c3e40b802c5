"""Databases that the daemon finds: of each released format, newer, corrupt, or held by a reader."""
import contextlib
import shutil
import sqlite3

import pytest

from faults import EVERY_FAULT, sql, stored_samples, toucher
from programs import execute
from reports import samples_of
from waiting import wait_for
from write_fixture import BEGAN, DAY, FIXTURES, USER

SCHEMA = "PRAGMA user_version; SELECT sql FROM sqlite_master ORDER BY name"


def install(host, fixture=FIXTURES / "format-1.db"):
    host.state.mkdir()
    shutil.copyfile(fixture, host.database)


def store_touches(host, count):
    pid = host.run(toucher(host), count)
    wait_for("storing", lambda: stored_samples(host, f"pid = {pid} AND symbol = 'touch'") == count)


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("format-*.db")), ids=lambda it: it.stem)
def test_each_released_format_is_read_and_added_to(host, fixture):
    host.start(events=EVERY_FAULT)
    host.stop()
    new_schema = sql(host.database, SCHEMA)
    shutil.rmtree(host.state)
    install(host, fixture)
    host.start(events=EVERY_FAULT)
    assert sql(host.database, SCHEMA) == new_schema, "change the schema only by a new migration"
    store_touches(host, 50)

    always = {"comm": "fixture", "symbol": "touch", "since": f"@{BEGAN - 60}"}
    (row,) = host.query("process,object,address", **always)["rows"]
    assert (row["samples"], row["uid"], row["symbol"]) == (500, USER, "touch")
    days = host.query("time", until=f"@{BEGAN + 4 * DAY}", **always)["rows"]
    assert sorted(row["samples"] for row in days) == [100, 100, 100, 200]
    assert stored_samples(host, "comm = 'fixture' AND symbol = 'touch'") == 500
    (row,) = host.query("stack", symbol="touch", since="day1", until="night1")["rows"]
    assert row["samples"] == 100 and row["stack"][-3:] == ["main", "outer", "touch"]
    assert samples_of(host.query("symbol", record="closer"), symbol="touch") == 100


def test_the_format_that_is_built_has_a_fixture(host):
    host.start()
    assert (FIXTURES / f"format-{sql(host.database, 'PRAGMA user_version')}.db").exists(), \
        "run tests/rig/write_fixture.py"


def test_a_newer_one_is_refused_untouched(host):
    install(host)
    execute("sqlite3", host.database, "PRAGMA user_version = 99")
    before = host.database.read_bytes()
    done = execute(*host.daemon_command(), check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "format 99, from a newer cachemon" in done.stderr
    assert host.database.read_bytes() == before and not host.socket.exists()


def damage_header(database):
    with open(database, "r+b") as file:
        file.write(b"x" * 100)


def cut_short(database):
    with open(database, "r+b") as file:
        file.truncate(3 * 4096 + 100)


def damage_a_blob(database):
    execute("sqlite3", database, "UPDATE detail SET cells = x'ff'")


@pytest.mark.parametrize("damage", [damage_header, cut_short, damage_a_blob])
def test_a_corrupt_one_is_set_aside_and_storing_goes_on(host, damage):
    install(host)
    damage(host.database)
    before = host.database.read_bytes()
    host.start(events=EVERY_FAULT)
    wait_for("the log to tell", lambda: "it is kept as cachemon.db.corrupt-" in host.log())
    store_touches(host, 50)
    (kept,) = host.state.glob("cachemon.db.corrupt-*[0-9]")
    if damage is damage_a_blob:
        assert sql(kept, "SELECT sum(samples) FROM samples WHERE comm = 'fixture' "
                         "AND symbol = 'touch'") == "500"
    else:
        assert kept.read_bytes() == before


def test_a_reader_that_never_finishes_holds_up_only_storing_and_only_at_the_cap(host):
    def store_error_after_a_write():
        host.call("mark", name="turn")
        return host.call("status")["store"]["error"]

    host.start("--max-disk", "2M", events=EVERY_FAULT)
    with contextlib.closing(sqlite3.connect(f"file:{host.database}?mode=ro", uri=True)) as reader:
        reader.executescript("BEGIN; SELECT * FROM samples")
        store_touches(host, 50)
        assert "a reader is holding" in wait_for("the cap", store_error_after_a_write)
        assert host.call("status")["store"]["bytes"] <= 2 << 20
        pid = host.run(toucher(host), 70)
        host.settle()
        assert samples_of(host.query("symbol", pid=pid), symbol="touch") == 70
    wait_for("storing", lambda: stored_samples(host, f"pid = {pid} AND symbol = 'touch'") == 70)
