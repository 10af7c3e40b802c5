"""Any of the daemon's processes may die at any moment. CACHEMON_KILLS says how many times."""
import contextlib
import itertools
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import threading
import time

import pytest

from faults import EVERY_FAULT, ROLES, role_pid, toucher
from host import session_members
from protocol import Refused
from reports import samples_of
from waiting import PATIENCE, wait_for

KILLS = int(os.environ.get("CACHEMON_KILLS", 12))
TOUCHES = 300


def stored_by_pid(database):
    uri = f"file:{database}?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, timeout=10, uri=True)) as db:
        return dict(db.execute("SELECT pid, sum(samples) FROM samples WHERE pid GROUP BY pid"))


def as_left_behind(host):
    """Looks at a copy, so that recovering the real files is left to the next daemon."""
    copy = host.dir / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(host.state, copy, ignore=shutil.ignore_patterns("objects", "*-shm"))
    with contextlib.closing(sqlite3.connect(copy / host.database.name)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not db.execute("PRAGMA foreign_key_check").fetchall()
        return stored_by_pid(copy / host.database.name)


def keep_writing(host):
    """Each mark ends a bucket, so the writer is seldom outside a transaction."""
    with contextlib.suppress(OSError, Refused, ValueError), host.connect() as connection:
        for turn in itertools.count():
            connection.call("mark", name=f"turn{turn % 10}")


def kill_and_await_the_rest(host, role):
    daemon = host.daemon
    os.kill(wait_for(role, lambda: role_pid(host, role)), signal.SIGKILL)
    status = daemon.wait(PATIENCE)
    wait_for("the others to end", lambda: not session_members(daemon.pid))
    host.daemon = None
    assert status == (-signal.SIGKILL if role == ROLES[0] else 1), host.log()


def kill_while_starting(host, role, delay):
    with open(host.dir / "log", "ab") as log:
        host.daemon = subprocess.Popen(host.daemon_command(events=EVERY_FAULT), stderr=log,
                                       start_new_session=True)
    time.sleep(delay)
    kill_and_await_the_rest(host, role)


def test_nothing_stored_is_lost_whichever_process_is_killed(host):
    chance = random.Random(7)
    program = toucher(host)
    taken, stored = {}, {}
    host.start(events=EVERY_FAULT)
    host.stop()
    for role in itertools.islice(itertools.cycle(ROLES), KILLS):
        if chance.random() < 0.25:
            kill_while_starting(host, role, chance.uniform(0, 0.1))
        else:
            host.start(events=EVERY_FAULT)
            writer = threading.Thread(target=keep_writing, args=[host])
            writer.start()
            child = host.spawn(program, TOUCHES)
            taken[child.pid] = os.wait4(child.pid, 0)[2].ru_minflt
            time.sleep(chance.uniform(0, 0.05))
            stored = stored_by_pid(host.database)
            kill_and_await_the_rest(host, role)
            writer.join()
            if role in ("cachemond-open", "cachemond-insp"):
                stored[child.pid] = TOUCHES
        left = as_left_behind(host)
        assert all(left.get(pid, 0) >= count for pid, count in stored.items()), (role, left, stored)
        stored = left
    host.start(events=EVERY_FAULT)
    report = host.query("process")
    assert stored and not list(host.state.glob("*corrupt*"))
    for pid, count in stored.items():
        assert samples_of(report, pid=pid) == count
        assert count <= taken[pid] + 100, "counted twice"


@pytest.mark.parametrize("role", ROLES[1:])
def test_the_log_says_that_a_process_has_ended(host, role):
    host.start()
    kill_and_await_the_rest(host, role)
    assert "has ended" in host.log()
