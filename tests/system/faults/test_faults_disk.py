"""A disk that is full or read-only stops neither sampling nor reports, and --max-disk holds."""
import contextlib
import os
import resource

import pytest

from faults import EVERY_FAULT, role_pid, stored_samples, toucher
from programs import execute
from reports import samples_of
from scraping import fetch, serve
from waiting import wait_for


class Disk:
    def __init__(self, folder):
        self.folder = folder

    def fill(self):
        with contextlib.suppress(OSError), open(self.folder / "filler", "wb", 0) as filler:
            while True:
                filler.write(bytes(4096))

    def empty(self):
        (self.folder / "filler").unlink()

    def lock(self):
        execute("mount", "-o", "remount,ro", self.folder)

    def unlock(self):
        execute("mount", "-o", "remount,rw", self.folder)


@pytest.fixture
def disk(host):
    """Moves the host's state onto a small filesystem of its own."""
    folder = host.dir / "disk"
    folder.mkdir()
    if execute("mount", "-t", "tmpfs", "-o", "size=24m,mode=755", "test", folder,
               check=False).returncode:
        pytest.skip("cannot mount a tmpfs")
    host.state = folder / "state"
    host.database = host.state / host.database.name
    host.state.mkdir()
    yield Disk(folder)
    execute("umount", "--lazy", folder)


def start(host):
    serve(host, "--max-disk", "16M", events=EVERY_FAULT)


def store_error(host):
    return host.call("status")["store"]["error"]


def check_it_rides_out(host, mend):
    """The disk is already broken. What is sampled now is reported now, and stored once later."""
    pid = host.run(toucher(host), 700)
    host.settle()
    assert samples_of(host.query("symbol", pid=pid), symbol="touch") == 700
    wait_for("status to tell", lambda: store_error(host))
    assert samples_of(host.call("top", by="symbol", pid=pid), symbol="touch")
    assert store_error(host) in host.ctl("status").stdout
    assert fetch(host.port, "/healthz")[0] == 200
    mend()
    wait_for("storing to resume", lambda: not store_error(host))
    wait_for("the backlog", lambda: stored_samples(host, f"pid = {pid} AND symbol = 'touch'"))
    assert host.stop() == 0
    start(host)
    assert samples_of(host.query("symbol", pid=pid), symbol="touch") == 700
    assert host.log().count("cannot store samples") == host.log().count("has resumed") == 1


def earlier_run(host):
    start(host)
    pid = host.run(toucher(host), 300)
    host.settle()
    assert samples_of(host.query("symbol", pid=pid), symbol="touch") == 300
    return pid


def test_a_disk_that_fills(host, disk):
    pid = earlier_run(host)
    disk.fill()
    check_it_rides_out(host, disk.empty)
    assert samples_of(host.query("symbol", pid=pid), symbol="touch") == 300


def test_writes_that_begin_to_fail(host):
    """As when errors make a disk read-only, which a remount cannot do under an open file."""
    earlier_run(host)
    server = role_pid(host, "cachemond-serve")
    # Only a process of the same user may do this without CAP_SYS_RESOURCE.
    owner = {"user": host.database.stat().st_uid, "group": host.database.stat().st_gid}
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    execute("prlimit", "--pid", server, "--fsize=4096:", **owner)
    check_it_rides_out(host,
                       lambda: execute("prlimit", "--pid", server, f"--fsize={hard}:", **owner))


def test_a_disk_that_is_full_at_the_first_start(host, disk):
    disk.fill()
    start(host)
    assert "only what is in memory" in " ".join(host.query("symbol")["notes"])
    check_it_rides_out(host, disk.empty)


@pytest.mark.parametrize("fault, remedy", [(Disk.fill, Disk.empty), (Disk.lock, Disk.unlock)])
def test_a_disk_that_is_broken_at_a_later_start(host, disk, fault, remedy):
    pid = earlier_run(host)
    assert host.stop() == 0
    fault(disk)
    start(host)
    if fault is Disk.lock:
        assert samples_of(host.query("symbol", pid=pid), symbol="touch") == 300
    check_it_rides_out(host, lambda: remedy(disk))
    assert samples_of(host.query("symbol", pid=pid), symbol="touch") == 300


SPRAWL = """
#include <sys/wait.h>
#define TEN(step) step step step step step step step step step step
const char ballast[60000] = { 1 };
NAMED void sprawl(volatile char *at) { TEN(TEN(*(at += 1 << 16);)) }
int main(void)
{
    char *pages = mmap(NULL, 101 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (int i = 0; i < 40; i++, wait(NULL))
        if (!fork())
            sprawl(pages), _exit(0);
}
"""


def bytes_under(folder):
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(f"{parent}/{name}").st_size
    return total


def test_the_cap_covers_the_log_the_copies_and_what_was_set_aside(host):
    cap, sizes = 2 << 20, []
    image = host.compile("sprawl", SPRAWL, "-Wl,--build-id=none").read_bytes()
    host.state.mkdir()
    host.database.write_bytes(b"not a database" * 40000)
    host.start("--max-disk", cap, events=EVERY_FAULT)

    def churn():
        program = host.dir / f"sprawl{len(sizes)}"
        program.write_bytes(image + bytes(len(sizes)))
        program.chmod(0o755)
        host.run(program)
        host.call("mark", name="turn")
        # The log may pass the cap while one transaction is being written.
        sizes.append(wait_for("the cap to hold", lambda: bytes_under(host.state),
                              lambda size: size <= cap, timeout=10))
        return "deleted early to stay under --max-disk" in host.log()

    wait_for("detail to give way", churn, timeout=120)
    for _ in range(20):
        churn()
    assert max(sizes) > cap * 0.6
    assert list(host.state.glob("*.corrupt-*")) and list(host.state.glob("objects/*"))
    assert not store_error(host)
    wait_for("status to give the size of it all",
             lambda: host.call("status")["store"]["bytes"] == bytes_under(host.state))
