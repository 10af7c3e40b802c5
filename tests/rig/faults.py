"""What the fault tests share: the daemon's processes, database and clock, and an exact load."""
import contextlib
import os
import signal
import struct
import time
from pathlib import Path

from host import session_members
from programs import execute

EVERY_FAULT = "page-faults/period=1/"
ROLES = "cachemond", "cachemond-open", "cachemond-serve", "cachemond-insp"

TOUCHER = """
NAMED void touch(volatile char *at) { *at = 1; }
int main(int argc, char **argv)
{
    char *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (long left = atol(argv[1]); left--; madvise(page, 4096, MADV_DONTNEED))
        touch(page);
}
"""


def toucher(host):
    """`toucher N` takes exactly N page faults in touch()."""
    return host.compile("toucher", TOUCHER)


def role_pid(host, role):
    """None if it is not running. The inspector's workers have its name, but not its parent."""
    leader = host.daemon.pid
    for pid in session_members(leader):
        with contextlib.suppress(OSError):
            name, _, rest = Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(")")
            if name == role and (pid == leader) == (role == ROLES[0]) and \
                    leader in (pid, int(rest.split()[1])):
                return pid
    return None


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def descriptors(host):
    return sum(len(os.listdir(f"/proc/{role_pid(host, role)}/fd")) for role in ROLES)


def private_megabytes(host):
    status = [Path(f"/proc/{role_pid(host, role)}/status").read_text() for role in ROLES]
    return sum(int(text.partition("RssAnon:")[2].split()[0]) for text in status) / 1024


def sql(database, statement):
    return execute("sqlite3", "-readonly", "-cmd", ".timeout 10000", database,
                   statement).stdout.strip()


def stored_samples(host, where):
    return int(sql(host.database, f"SELECT coalesce(sum(samples), 0) FROM samples WHERE {where}"))


def preloading(host, source, **variables):
    """An environment in which a program gets the functions of this C source."""
    return dict(os.environ, **variables,
                LD_PRELOAD=str(host.compile("preloaded.so", source, "-shared", "-fPIC")),
                ASAN_OPTIONS=os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")


def altered_bpf(host, **variables):
    return preloading(host, Path(__file__).with_name("altered_bpf.c"), **variables)


SHIFTED_CLOCK = """
#include <fcntl.h>
#include <sys/syscall.h>
static const volatile long *shift;
__attribute__((constructor)) static void map_shift(void)
{
    int file = open(getenv("CLOCK_SHIFT"), O_RDONLY);

    shift = mmap(NULL, sizeof(*shift), PROT_READ, MAP_SHARED, file, 0);
    close(file);
}
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = syscall(SYS_clock_gettime, clock, now);

    if (shift && clock == CLOCK_REALTIME)
        now->tv_sec += *shift;
    return result;
}
"""


class Clock:
    """A wall clock that only the daemon sees: host.start(env=clock.environment)."""

    def __init__(self, host):
        self.shift = 0
        self.file = host.dir / "shift"
        self.file.write_bytes(bytes(8))
        self.environment = preloading(host, SHIFTED_CLOCK, CLOCK_SHIFT=str(self.file))

    def step(self, seconds):
        self.shift += seconds
        with open(self.file, "r+b") as file:
            file.write(struct.pack("l", self.shift))

    def now(self):
        return time.time() + self.shift
