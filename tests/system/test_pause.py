"""A pause closes every event, and leaves a gap rather than a zero."""
import os
from pathlib import Path

import pytest

from programs import complaint
from reports import samples_of
from waiting import wait_for


def open_events(host):
    links = (os.readlink(fd) for fd in Path(f"/proc/{host.daemon.pid}/fd").iterdir())
    return sum(link == "anon_inode:[perf_event]" for link in links)


def test_paused_time_is_a_gap(host):
    unseen, seen = host.burner("unseen", 200), host.burner("seen", 200)
    host.start()
    assert open_events(host)
    assert "Paused until" in host.ctl("pause", "1h").stdout
    assert not open_events(host)
    host.ctl("mark", "paused")
    host.run(unseen)
    status = host.call("status")
    assert status["paused_until"] and status["events"][0]["state"] == "paused"
    assert "paused until" in host.ctl("status").stdout
    host.ctl("mark", "resuming")

    assert host.report("resume") == {"paused_until": None}
    host.run(seen)
    host.settle()
    report = host.query("comm")
    assert samples_of(report, comm="seen") > 100
    assert not samples_of(report, comm="unseen")
    gap = host.query("comm", since="paused", until="resuming")
    assert gap["covered"] == 0 and gap["total"]["coverage"] is None
    assert "No data" in gap["notes"][0]
    assert host.call("status")["events"][0]["coverage"] < 1


def test_a_pause_ends_by_itself(host):
    host.start()
    assert host.call("pause", **{"for": 1})["paused_until"]
    wait_for("the pause to end", lambda: not host.call("status")["paused_until"])
    assert open_events(host)


@pytest.mark.parametrize("words", [["pause", "1m"], ["resume"]])
def test_other_users_are_refused(host, words):
    host.start()
    assert "cachemon group" in complaint(host.ctl(*words, uid=54321, check=False), 1)
    assert open_events(host)


def test_bad_durations_are_refused(host):
    host.start()
    for duration, cause in ("soon", "not a duration"), ("0", "a second"), ("2d", "a day"):
        assert cause in complaint(host.ctl("pause", duration, check=False), 2)
    assert open_events(host)
