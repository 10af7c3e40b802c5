"""What BPF keeps from one sample to the next must not outlive the truth."""
import subprocess

import pytest

from reports import samples_of
from scenes import holds, whole_share
from waiting import wait_for

FLAGS = "-fomit-frame-pointer", "-fno-optimize-sibling-calls"

# Each build has its calls at the same offsets, in frames of another size.
TWIN = """
NAMED void LEAF(int ms) { burn(ms); }
NAMED void MIDDLE(int ms) { volatile char pad[PAD]; pad[0] = 0; LEAF(ms); (void)pad[0]; }
NAMED void entry(int ms) { MIDDLE(ms); }
int main(int argc, char **argv)
{
    char left[16];

    entry(MS);
    snprintf(left, sizeof(left), "%d", atoi(argv[3]) - 1);
    if (atoi(left))
        execl(argv[1], argv[1], argv[2], argv[1], left, NULL);
}
"""
LOADER = """
#include <dlfcn.h>
int main(int argc, char **argv)
{
    for (int i = 0; i < atoi(argv[3]); i++) {
        void *plugin = dlopen(argv[1 + i % 2], RTLD_NOW);
        void (*entry)(int) = dlsym(plugin, "entry");

        printf("%p\\n", entry);
        for (int round = 0; round < 1 + i % 2 * 2; round++) {
            munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
            entry(2);
        }
        dlclose(plugin);
    }
}
"""
# The two paths have the same frames at the same depths, and differ only in one caller.
THREADS = """
#include <pthread.h>
#include <sched.h>
NAMED void left_leaf(void) { burn(2); }
NAMED void right_leaf(void) { burn(2); }
NAMED void wide(void (*leaf)(void)) { volatile char pad[20000]; pad[0] = 0; leaf(); (void)pad[0]; }
NAMED void shared(void (*leaf)(void), int depth)
{
    volatile char pad[700];

    pad[0] = 0;
    depth ? shared(leaf, depth - 1) : wide(leaf);
    (void)pad[0];
}
NAMED void left(void) { shared(left_leaf, 11); }
NAMED void right(void) { shared(right_leaf, 11); }
NAMED void *run(void *rounds)
{
    for (int i = 0; i < atoi(rounds); i++)
        left(), right(), sched_yield();
    return NULL;
}
int main(int argc, char **argv)
{
    cpu_set_t one = { 0 };
    pthread_t other;

    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    pthread_create(&other, NULL, run, argv[1]);
    run(argv[1]);
    pthread_join(other, NULL);
}
"""
FAULTS = """
NAMED void touch(volatile char *at, int pages) { for (int i = 0; i < pages; i++) at[i << 16] = 1; }
int main(int argc, char **argv)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    touch(mmap(NULL, atol(argv[1]) << 16, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
          atoi(argv[1]));
}
"""


def twins(host, suffix, *flags):
    return [host.compile(name + suffix, TWIN, *FLAGS, *flags, f"-DLEAF={name}_leaf",
                         f"-DMIDDLE={name}_middle", f"-DPAD={pad}", f"-DMS={ms}")
            for name, pad, ms in (("one", 200, 2), ("two", 400, 6))]


def stacks_once_loaded(host, *argv, leaves):
    """By leaf, the rows of a run of 100 rounds that begins when the unwind tables are in."""
    def by_leaf(pid):
        rows = host.query("stack", pid=pid, user=True)["rows"]
        return [[row for row in rows if row["stack"][-1:] == [leaf]] for leaf in leaves]

    first = host.spawn(*argv, 100000, stdout=subprocess.DEVNULL)
    wait_for("whole stacks", lambda: by_leaf(first.pid),
             lambda found: all(any(not row["truncated"] for row in rows) for rows in found))
    first.kill()
    first.wait()
    process = host.spawn(*argv, 100, stdout=subprocess.PIPE)
    assert len(set(process.communicate()[0].split())) <= 1, "the address was not reused"
    host.settle()
    return by_leaf(process.pid)


def check_twins(one, two):
    assert whole_share(one, "main", "entry", "one_middle") > 0.95
    assert whole_share(two, "main", "entry", "two_middle") > 0.95
    ones, twos = (sum(row["samples"] for row in rows) for rows in (one, two))
    assert ones / (ones + twos) == pytest.approx(0.25, abs=0.12)


@pytest.fixture(scope="module")
def running(shared_host):
    shared_host.start()
    return shared_host


def test_code_that_is_mapped_in_place_of_other_code_has_its_own_rules(running):
    plugins = twins(running, ".so", "-shared", "-fPIC")
    check_twins(*stacks_once_loaded(running, running.compile("loader", LOADER), *plugins,
                                    leaves=["one_leaf", "two_leaf"]))


def test_so_has_a_program_that_an_exec_puts_at_the_same_addresses(running):
    one, two = twins(running, "", "-no-pie")
    check_twins(*stacks_once_loaded(running, one, two, one, leaves=["one_leaf", "two_leaf"]))


def test_threads_that_take_turns_on_like_paths_keep_their_callers(running):
    program = running.compile("threads", THREADS, *FLAGS)
    found = stacks_once_loaded(running, program, leaves=["left_leaf", "right_leaf"])
    for rows, own, other in zip(found, ("left", "right"), ("right", "left")):
        assert whole_share(rows, "run", own, *["shared"] * 12, "wide") > 0.95
        assert not any(holds(row, other) or row["stack"].count("shared") > 12 for row in rows)


def test_counts_are_exact_whether_or_not_they_fit_a_cpus_log(host):
    program = host.compile("faults", FAULTS)
    host.start(events="page-faults/period=1/")
    for pages in 300, 3000, 300:
        pid = host.run(program, pages)
        host.settle()
        assert samples_of(host.query("symbol", pid=pid), symbol="touch") == pages


def test_a_process_that_leaves_the_cgroup_is_no_longer_sampled(host):
    program = host.compile("leaver", """
        NAMED void inside(void) { burn(50); }
        NAMED void outside(void) { burn(50); }
        int main(int argc, char **argv)
        {
            FILE *members = fopen(argv[1], "w");

            inside();
            if (fputs("0", members) < 0 || fclose(members))
                abort();
            outside();
        }""")
    host.start()
    with type(host)() as elsewhere:
        host.run(program, elsewhere.cgroup / "cgroup.procs")
    host.settle()
    report = host.query("symbol")
    assert samples_of(report, symbol="inside") > 25 and not samples_of(report, symbol="outside")
