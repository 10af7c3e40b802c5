"""While the daemon cannot keep up, a sample is either reported or counted as lost."""
import contextlib
import os
import signal

import pytest

from faults import role_pid, stopped
from reports import samples_of

PROCESSES, SITES = 40, 1000

SCATTER = """
#include <sys/wait.h>
#define TEN(step) step step step step step step step step step step
NAMED void scatter(volatile char *at) { TEN(TEN(TEN(*(at += 1 << 16);))) }
int main(void)
{
    char *pages = mmap(NULL, 1001 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (int i = 0; i < PROCESSES; i++) {
        if (!fork()) {
            scatter(pages);
            _exit(0);
        }
        wait(NULL);
    }
}
"""


@contextlib.contextmanager
def held_up(host):
    os.killpg(host.daemon.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.killpg(host.daemon.pid, signal.SIGCONT)


def test_what_overflows_while_the_daemon_is_held_up_is_counted_and_shown(host):
    program = host.compile("scatter", SCATTER, f"-DPROCESSES={PROCESSES}")
    host.start(events="page-faults/period=1/")
    with held_up(host):
        child = host.spawn(program)
        faults = os.wait4(child.pid, 0)[2].ru_minflt
    host.settle()
    report = host.query("symbol")
    kept, lost = report["total"]["samples"], report["total"]["lost"]
    assert faults > PROCESSES * SITES and lost and samples_of(report, symbol="scatter")
    # The child also faults before it enters the cgroup.
    assert kept + lost == pytest.approx(faults, rel=0.03)
    assert sum(host.call("status")["losses"].values()) == lost
    assert f"{lost} lost" in host.ctl("query").stdout
    assert "to a full map" in host.ctl("status").stdout


def test_a_program_that_is_gone_is_found_by_the_part_of_its_path_that_the_daemon_sees(host):
    """As when the daemon runs in a chroot."""
    program = host.burner("jailed", 100)
    (host.dir / "jail").mkdir()
    script = ('mount -t tmpfs none jail && mkdir -p "jail$PWD" && mount --bind . "jail$PWD" && '
              'exec "jail$0"')
    host.start()
    with held_up(host):
        host.run("unshare", "--mount", "sh", "-c", script, program)
    host.settle()
    assert samples_of(host.query("symbol"), symbol="jailed", object=str(program)) > 50


@pytest.mark.parametrize("role", ["cachemond-open", "cachemond-insp"])
def test_names_that_are_yet_to_come_are_told_from_names_that_are_missing(host, role):
    program = host.burner("late", 100)
    host.start()
    host.settle()
    with stopped(role_pid(host, role)):
        host.run(program)
        host.catch_up()
        early = host.query("symbol")
        assert samples_of(early) > 50 and not samples_of(early, symbol="late")
        assert host.call("status")["names"]["being_read"] is True
        assert host.call("status", uid=65534)["names"]["being_read"] is None
        if role == "cachemond-insp":  # without the opener, not even the file is known
            assert early["notes"] == ["Some names are still being read; ask again in a moment."]
            assert host.query("process")["notes"] == []
    host.settle()
    report = host.query("symbol")
    assert samples_of(report, symbol="late") > 50 and report["notes"] == []
