"""The wall clock may step either way under a running daemon."""
import time

from faults import EVERY_FAULT, Clock, sql, stored_samples, toucher
from reports import samples_of
from waiting import wait_for

HOUR = 3600
YEAR = 365 * 24 * HOUR
TOUCHES = 200


def test_no_step_loses_a_sample_counts_one_twice_or_counts_as_time_covered(host):
    clock, program, began, pids = Clock(host), toucher(host), time.monotonic(), []
    host.start(events=EVERY_FAULT, env=clock.environment)
    for step in 2 * HOUR, -5 * HOUR, 3 * YEAR, -3 * YEAR:
        pids.append(host.run(program, TOUCHES))
        clock.step(step)
        host.await_status("a tick on the new clock",
                          lambda status: abs((status["sampled_until"] or 0) - clock.now()) < 60)
        assert abs(host.call("top")["to"] - clock.now()) < 60
        pids.append(host.run(program, TOUCHES))
        host.catch_up(after=clock.shift)
        assert samples_of(host.call("top"), pid=pids[-1])
        wait_for("storing",
                 lambda: stored_samples(host, "symbol = 'touch'") == len(pids) * TOUCHES)
    assert host.stop() == 0
    host.start(events=EVERY_FAULT)
    report = host.query("process", symbol="touch", since="@1")
    assert {row["pid"]: row["samples"] for row in report["rows"]} == dict.fromkeys(pids, TOUCHES)
    assert 0 < report["covered"] <= time.monotonic() - began
    assert float(sql(host.database, "SELECT max(end - start) / 1e9 FROM bucket WHERE tier = 0")) \
        <= time.monotonic() - began
