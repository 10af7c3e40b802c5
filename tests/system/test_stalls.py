"""A role that has stalled is reported, and systemd's watchdog goes unfed. A slow one is not."""
import os
import queue
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from faults import role_pid, stopped, stored_samples
from protocol import SOURCE
from reports import samples_of
from waiting import PATIENCE, wait_for

# With so short a watchdog, the daemon asks every second and gives a role three.
WATCHDOG_USEC = 6000000
LONG_ENOUGH_TO_ALARM = 6

HELD_WRITES = """
#include <fcntl.h>
#include <sys/syscall.h>
ssize_t pwrite64(int file, const void *data, size_t size, off_t at)
{
    int gate = open(GATE, O_RDONLY);

    if (gate >= 0)
        close(gate);
    while (access(CRAWL, F_OK) == 0)
        usleep(100000);
    return syscall(SYS_pwrite64, file, data, size, at);
}
"""


class Systemd:
    """Starts the daemon, and listens to it as systemd does."""

    def __init__(self, host, listener):
        self.host, self.listener = host, listener
        listener.bind(str(host.dir / "notify"))
        self.heard = queue.SimpleQueue()

    def listen(self):
        """All the time, since the daemon would block once ten messages lay unread."""
        while message := self.listener.recv(4096):
            self.heard.put(message)

    def start(self, *options, **environment):
        environment.update(NOTIFY_SOCKET=self.listener.getsockname(),
                           WATCHDOG_USEC=str(WATCHDOG_USEC))
        self.host.start(*options, env=os.environ | environment)
        self.await_feeds(1)

    def forget(self):
        while not self.heard.empty():
            self.heard.get()

    def await_feeds(self, count):
        self.forget()
        while count:
            count -= self.heard.get(timeout=PATIENCE) == b"WATCHDOG=1"

    def await_hunger(self):
        """A last feed may have been on its way."""
        self.forget()
        with pytest.raises(queue.Empty):
            for _ in range(2):
                self.heard.get(timeout=1.5)


@pytest.fixture
def systemd(host):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener, ThreadPoolExecutor() as pool:
        made = Systemd(host, listener)
        pool.submit(made.listen)
        yield made
        listener.shutdown(socket.SHUT_RD)


def await_stall(host, systemd, role):
    """Returns what the log says."""
    if role == "server":  # which cannot answer
        wait_for("the log to tell", host.log, lambda log: "has stalled" in log)
    else:
        wait_for("the problem", host.problems, lambda problems: ("stalled", role) in problems)
    systemd.await_hunger()
    [line] = [line for line in host.log().splitlines() if "has stalled" in line]
    assert f"The daemon's {role} (" in line
    return line.partition(": ")[2]


def await_recovery(host, systemd, role):
    systemd.await_feeds(1)
    wait_for("the problem to end", lambda: not host.problems())
    assert host.log().count(f"the {role} has resumed") == 1
    assert host.log().count("has stalled") == 1


@pytest.mark.parametrize("role, process", [
    ("opener", "cachemond-open"), ("inspector", "cachemond-insp"), ("collector", "cachemond")])
def test_a_stopped_process(host, systemd, role, process):
    program = host.burner("late", 100)
    systemd.start()
    pid = role_pid(host, process)
    with stopped(pid):
        host.run(program)
        message = await_stall(host, systemd, role)
        assert f"pid {pid}" in message and "SIGCONT" in message
        assert host.problems() == {("stalled", role): message}
        assert message in host.query("symbol")["notes"]
    await_recovery(host, systemd, role)
    host.settle()
    assert samples_of(host.query("symbol", symbol="late")) > 50


def test_a_stopped_server(host, systemd):
    systemd.start()
    with stopped(role_pid(host, "cachemond-serve")):
        await_stall(host, systemd, "server")
    await_recovery(host, systemd, "server")


def test_a_stopped_server_still_stores_at_the_end(host):
    host.start("--interval", "1h")
    pid = host.run(host.burner("last", 100))
    host.settle()
    os.kill(role_pid(host, "cachemond-serve"), signal.SIGSTOP)
    assert host.stop() == 0
    assert stored_samples(host, f"pid = {pid}") > 50


def test_the_watchdogs_abort_for_another_role_loses_no_samples(host, systemd):
    systemd.start("--interval", "1h")
    os.kill(role_pid(host, "cachemond-open"), signal.SIGSTOP)
    pid = host.run(host.burner("last", 100))
    await_stall(host, systemd, "opener")
    for number in signal.SIGABRT, signal.SIGCONT:
        os.killpg(host.daemon.pid, number)
    assert host.stop() == -signal.SIGABRT
    assert stored_samples(host, f"pid = {pid}") > 50


def test_a_writer_that_crawls_and_then_hangs(host, systemd):
    gate, crawl = host.dir / "gate", host.dir / "crawl"
    library = host.compile("writes.so", HELD_WRITES, "-shared", "-fPIC", f'-DGATE="{gate}"',
                           f'-DCRAWL="{crawl}"')
    systemd.start(LD_PRELOAD=str(library),
                  ASAN_OPTIONS=os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")
    crawl.touch()
    pid = host.run(host.burner("waiting", 100))
    systemd.await_feeds(LONG_ENOUGH_TO_ALARM)
    assert "has stalled" not in host.log() and not stored_samples(host, f"pid = {pid}")
    os.mkfifo(gate)
    try:
        crawl.unlink()
        message = await_stall(host, systemd, "writer")
        assert host.problems() == {("stalled", "writer"): message}
        report = host.query("symbol")
        assert samples_of(report, symbol="waiting") > 50 and message in report["notes"]
    finally:
        with open(gate, "r+b", buffering=0):
            gate.unlink()
    await_recovery(host, systemd, "writer")
    wait_for("the samples to be stored", lambda: stored_samples(host, f"pid = {pid}") > 50)


def test_a_daemon_that_was_frozen_whole_raises_no_alarm(host, systemd):
    systemd.start()
    # The server is owed an answer when it stops.
    os.kill(role_pid(host, "cachemond-open"), signal.SIGSTOP)
    systemd.await_feeds(1)
    os.killpg(host.daemon.pid, signal.SIGSTOP)
    time.sleep(LONG_ENOUGH_TO_ALARM)
    os.killpg(host.daemon.pid, signal.SIGCONT)
    systemd.await_feeds(2)
    assert "has stalled" not in host.log()


@pytest.mark.parametrize("operation", ["open", "read"])
def test_a_filesystem_that_hangs_is_no_stalled_role(host, systemd, operation):
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("there is no /dev/fuse")
    folder = host.dir / "mount"
    folder.mkdir()
    server = host.spawn("unshare", "--mount",
                        host.compile("stalling_fs", SOURCE / "tests/rig/stalling_fs.c"),
                        host.burner("slow", 10), folder, operation, stdout=subprocess.PIPE)
    assert server.stdout.readline() == b"mounted\n"
    each = "nsenter", "--target", server.pid, "--mount", "sh", "-c"
    systemd.start()
    host.run(*each, f"for i in $(seq 3); do {folder}/$i; done")
    assert server.stdout.readline() == b"stalled\n"
    systemd.await_feeds(LONG_ENOUGH_TO_ALARM)
    assert host.problems() == {}
    if operation == "open":
        host.run(*each, f"for i in $(seq 4 100); do {folder}/$i; done")
        assert list(wait_for("the opener to clog", host.problems)) == [("opens_hang", None)]
        systemd.await_feeds(2)
    server.kill()
    wait_for("the problem to end", lambda: not host.problems())
    assert "has stalled" not in host.log()
