"""The daemon says what is wrong with where it runs: in its log, in status and under reports."""
import os
import re
import signal
from pathlib import Path

import pytest

from host import session_members
from reports import samples_of
from scraping import scrape, serve
from waiting import wait_for

CONTAINER = "0123456789abcdef" * 4


def test_a_healthy_daemon_has_no_problem(host):
    serve(host)
    host.run(host.burner("fine", 50))
    host.settle(after=1)
    assert host.problems() == {} and host.call("status")["cpus"] is None
    assert "Problem" not in host.ctl("status").stdout
    assert scrape(host)['cachemon_problems{kind="host_hidden"}'] == 0


def test_a_pid_namespace_that_hides_the_host(host):
    serve(host, wrapper=("unshare", "--pid", "--fork", "--mount-proc"))
    host.run(host.burner("outside", 50))
    host.settle()
    message = host.problems()["host_hidden", None]
    assert "hostPID" in message and "--pid=host" in message
    assert host.log().count(message) == 1
    report = host.query("process")
    assert not samples_of(report) and message in report["notes"]
    assert "Problem:  The daemon is in a PID namespace" in host.ctl("status").stdout
    assert scrape(host)['cachemon_problems{kind="host_hidden"}'] == 1
    os.kill(min(set(session_members(host.daemon.pid)) - {host.daemon.pid}), signal.SIGTERM)
    assert host.stop() == 0


def test_the_chosen_cpus_are_named(host):
    cpu = min(os.sched_getaffinity(0))
    assert host.start("--cpus", cpu)["cpus"] == str(cpu)
    host.settle()
    assert f" on CPU {cpu} at " in host.ctl("status").stdout
    assert f"The daemon samples only the CPUs of --cpus {cpu}." in host.query("comm")["notes"]


@pytest.fixture
def v1_container(host):
    """A cgroup with a container's name, below this process's own in a v1 hierarchy."""
    mount = re.search(r"^\S+ (\S+) cgroup rw\S*,pids\b", Path("/proc/mounts").read_text(), re.M)
    if not mount:
        pytest.skip("this host has no writable cgroup v1 hierarchy")
    own = re.search(r":pids:/(.*)", Path("/proc/self/cgroup").read_text())[1]
    folder = Path(mount[1], own, f"{host.dir.name}-{CONTAINER}")
    folder.mkdir()
    yield folder
    for process in host.spawned:
        process.kill()
        process.wait()
    folder.rmdir()


def test_a_container_that_only_cgroup_v1_sets_apart(host, v1_container):
    join = "sh", "-c", f'echo $$ >{v1_container}/cgroup.procs && exec "$0"'
    host.start()
    host.run(*join, host.burner("in_both", 2200), cgroup=f"docker/{CONTAINER}")
    host.settle(after=1)
    assert host.problems() == {}
    host.spawn(*join, host.burner("hidden", 90000))
    message = wait_for("the problem", host.problems)["cgroup_v1", None]
    assert "cgroup v1" in message and host.log().count(message) == 1
    assert message in host.query("cgroup")["notes"]
    assert message in host.query("comm", cgroup="docker:0123456789ab")["notes"]
    assert message in host.query("comm", cgroup="docker:fedcba987654")["notes"]
    assert message not in host.query("comm")["notes"]
