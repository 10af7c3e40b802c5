"""The daemon says what is wrong with where it runs: in its log, in status and under reports."""
import os
import signal

from host import session_members
from reports import samples_of
from scraping import scrape, serve


def test_a_healthy_daemon_has_no_problem(host):
    serve(host)
    host.run(host.burner("fine", 50))
    host.settle()
    assert host.problems() == {} and host.call("status")["cpus"] is None
    assert "Problem" not in host.ctl("status").stdout
    assert scrape(host)['cachemon_problems{kind="pid_namespace"}'] == 0


def test_a_pid_namespace_that_hides_the_host(host):
    serve(host, wrapper=("unshare", "--pid", "--fork", "--mount-proc"))
    host.run(host.burner("outside", 50))
    host.settle()
    message = host.problems()["pid_namespace", None]
    assert "hostPID" in message and "--pid=host" in message
    assert host.log().count(message) == 1
    report = host.query("process")
    assert not samples_of(report) and message in report["notes"]
    assert "Problem:  The daemon is in a PID namespace" in host.ctl("status").stdout
    assert scrape(host)['cachemon_problems{kind="pid_namespace"}'] == 1
    os.kill(min(set(session_members(host.daemon.pid)) - {host.daemon.pid}), signal.SIGTERM)
    assert host.stop() == 0


def test_the_chosen_cpus_are_named(host):
    cpu = min(os.sched_getaffinity(0))
    assert host.start("--cpus", cpu)["cpus"] == str(cpu)
    host.settle()
    assert f" on CPU {cpu} at " in host.ctl("status").stdout
    assert f"The daemon samples only the CPUs of --cpus {cpu}." in host.query("comm")["notes"]
