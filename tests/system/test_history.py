"""What is stored, and what outlives the daemon."""
import signal

import pytest

from faults import sql, stored_samples
from reports import samples_of, value_of
from waiting import wait_for


def test_sigterm_loses_nothing(host):
    """The stop comes at once, with the counts still in the kernel and the interval wide open."""
    toucher = host.compile("toucher", """
        NAMED void touch(volatile char *at) { for (int i = 0; i < 3000; i++) at[i << 16] = 1; }
        int main(void)
        {
            prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
            touch(mmap(NULL, 3000 << 16, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        }""")
    host.start("--interval", "1m", events="page-faults/period=1/")
    pid = host.run(toucher)
    assert host.stop() == 0
    assert not host.socket.exists()
    toucher.unlink()
    host.start("--interval", "1m", events="page-faults/period=1/")
    assert value_of(host.query("symbol", pid=pid), symbol="touch") == pytest.approx(3000, abs=1)


def test_sigkill_keeps_closed_intervals_and_its_socket_is_replaced(host):
    host.start()
    host.run(host.burner("kept", 200))
    host.settle()
    before = host.query("process,address", symbol="kept")
    samples = samples_of(before)
    wait_for("the interval to close",
             lambda: stored_samples(host, "symbol = 'kept'") == samples > 100)
    host.stop(signal.SIGKILL)
    assert host.socket.is_socket()
    host.start()
    assert host.query("process,address", symbol="kept")["rows"] == before["rows"]
    assert sql(host.database, "PRAGMA integrity_check; PRAGMA journal_mode") == "ok\nwal"


def test_a_process_that_spans_a_restart_stays_one(host):
    host.start()
    worker = host.spawn(host.burner("spanning", 60_000))
    host.query_until(samples_of, "symbol", symbol="spanning")
    host.stop()
    first = stored_samples(host, "symbol = 'spanning'")
    host.start()
    report = host.query_until(lambda report: samples_of(report) > first, "process",
                              symbol="spanning")
    assert [row["pid"] for row in report["rows"]] == [worker.pid]
