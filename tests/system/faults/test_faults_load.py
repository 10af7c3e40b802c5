"""Under more than it can keep, what the daemon stores and what it counts as lost add up."""
import os
from pathlib import Path

from faults import EVERY_FAULT, descriptors, private_megabytes, role_pid, stopped
from programs import SANITIZED, execute
from reports import samples_of
from waiting import wait_for

BINARIES = int(os.environ.get("CACHEMON_BINARIES", 200))

# storm PROGRAM COUNT [FIRST]: runs it that many times; with FIRST, a new variant of it each time.
# Prints the page faults that its children took, which only they are sampled for.
STORM = r"""
#include <fcntl.h>
#include <linux/perf_event.h>
#include <linux/sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
static int count_faults(int inherit)
{
    struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr), PERF_COUNT_SW_PAGE_FAULTS,
                                    .inherit = inherit };

    return syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
}
static long difference(int all, int own)
{
    long counts[2];

    for (int warm = 0; warm < 2; warm++)
        if (read(all, &counts[0], 8) != 8 || read(own, &counts[1], 8) != 8)
            exit(1);
    return counts[0] - counts[1];
}
int main(int argc, char **argv)
{
    static char image[1 << 20];
    ssize_t size = read(open(argv[2], O_RDONLY), image, sizeof(image));
    char *stamp = memmem(image, size, "variant:", 8), name[32];
    struct clone_args into = { .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD,
                               .cgroup = open(argv[1], O_RDONLY) };
    int all = count_faults(1), own = count_faults(0);
    long before = difference(all, own);

    for (int i = 0, status; i < atoi(argv[3]); i++) {
        if (argc > 4) {
            sprintf(name, "./variant%d", atoi(argv[4]) + i);
            strcpy(stamp, name);
            int file = open(name, O_WRONLY | O_CREAT, 0755);
            if (write(file, image, size) != size || close(file))
                return 1;
        }
        if (!syscall(SYS_clone3, &into, sizeof(into)))
            _exit(execl(argc > 4 ? name : argv[2], "child", NULL));
        if (wait(&status) < 0 || status)
            return 1;
    }
    printf("%ld\n", difference(all, own) - before);
}
"""

BRIEF = """
const char variant[32] = "variant:";
NAMED void brief(volatile char *at) { BODY }
int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    brief(mmap(NULL, 100 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
""".replace("BODY", "".join(f"at[{site} << 16];" for site in range(100)))


class Storm:
    def __init__(self, host):
        self.host = host
        self.driver = host.compile("storm", STORM)
        self.program = host.compile("brief", BRIEF, "-Wl,--build-id=none")
        self.taken = 0

    def run(self, *words):
        self.taken += int(execute(self.driver, self.host.cgroup, self.program, *words,
                                  cwd=self.host.dir, timeout=900).stdout)

    def check_totals(self):
        """After a restart, so that it is the database that answers. Returns what was lost."""
        self.host.settle()
        losses = sum(self.host.call("status")["losses"].values())
        assert self.host.stop() == 0
        self.host.start(events=EVERY_FAULT)
        total = self.host.query("comm")["total"]
        assert total["lost"] == losses
        assert total["samples"] + total["lost"] == self.taken
        return total["lost"]


def voluntary_switches(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("\nvoluntary_ctxt_switches:")[2]
               .split()[0])


def test_the_collector_never_waits_for_a_stopped_server(host):
    storm = Storm(host)
    host.start(events=EVERY_FAULT)
    with stopped(role_pid(host, "cachemond-serve")):
        storm.run(1500)
        # It still wakes each second; blocked in a send, it would not.
        woken = voluntary_switches(host.daemon.pid)
        wait_for("the collector", lambda: voluntary_switches(host.daemon.pid) > woken + 1)
    assert storm.check_totals()


def test_an_exec_storm(host):
    storm = Storm(host)
    host.start(events=EVERY_FAULT)
    before = descriptors(host)
    storm.run(500)
    wait_for("descriptors to be closed", lambda: descriptors(host), lambda now: now < before + 10)
    storm.check_totals()
    assert samples_of(host.query("symbol"), symbol="brief")


def test_descriptors_and_memory_level_off_under_distinct_binaries(host):
    storm = Storm(host)
    host.start(events=EVERY_FAULT)
    before, memory = descriptors(host), []
    for first in range(0, BINARIES, BINARIES // 4):
        storm.run(BINARIES // 4, first)
        host.settle()
        wait_for("descriptors to be closed", lambda: descriptors(host),
                 lambda now: now < before + 10, timeout=120)
        memory.append(private_megabytes(host))
    print("MiB after each quarter:", memory)
    assert SANITIZED or max(memory) < 96
    storm.run(1, BINARIES)
    host.settle()
    last = host.query("symbol", object=host.dir / f"variant{BINARIES}")
    assert samples_of(last, symbol="brief") == 100
    storm.check_totals()
