"""What only real counters can show. A test is skipped only where perf cannot count."""
import functools
import os
import shutil

import pytest

from host import Host, cgroup_root
from programs import execute
from reports import share_of, value_of

# Both halves of each program take the same CPU time, so only misses can tell them apart.
CHASE = """
#define LINE 64

static void **make_ring(size_t bytes)
{
    size_t lines = bytes / LINE, at = 0;
    char *memory = malloc(bytes);

    /* A full-period generator visits every line, in an order that no prefetcher follows. */
    for (size_t left = lines; left; left--) {
        size_t next = (at * 1664525 + 1013904223) % lines;

        *(void **)(memory + at * LINE) = memory + next * LINE;
        at = next;
    }
    return (void **)memory;
}

#define CHASE(name) NAMED void *name(void **at) { \\
    WHILE_CPU_MS(1500) for (int left = 100000; left; left--) at = *at; \\
    return at; }
CHASE(chase_far)
CHASE(chase_near)

int main(void)
{
    return !chase_far(make_ring(1 << 30)) || !chase_near(make_ring(8 << 10));
}
"""

SPRAWL = r"""
#ifdef __aarch64__
#define JUMP "b"
#else
#define JUMP "jmp"
#endif

NAMED void sprawl(void) { __asm__ volatile(".rept 32768\n" JUMP " 1f\n.balign 128\n1:\n.endr"); }
NAMED void tight(void) { burn(1500); }

int main(void)
{
    WHILE_CPU_MS(1500) sprawl();
    tight();
}
"""

# What perf calls each meaning, on one CPU or another.
PERF_NAMES = {
    "llc-miss": ["mem_load_retired.l3_miss", "longest_lat_cache.miss", "ll_cache_miss_rd",
                 "ls_refills_from_sys.ls_mabresp_lcl_dram", "ls_dmnd_fills_from_sys.mem_io_local",
                 "ls_dmnd_fills_from_sys.dram_io_near", "LLC-load-misses"],
    "l1i-miss": ["frontend_retired.l1i_miss", "l2_rqsts.all_code_rd", "l1i_cache_refill",
                 "l2_request_g1.cacheable_ic_read", "L1-icache-load-misses"],
}


def perf_counts(events, *command):
    """Totals over all kinds of core; empty where perf cannot count."""
    done = execute("perf", "stat", "-x;", "-e", ",".join(events), "--", *command, check=False)
    counts = {}
    for fields in (line.split(";") for line in done.stderr.splitlines()):
        for event in events:
            if len(fields) > 2 and fields[0].isdigit() and event in fields[2]:
                counts[event] = counts.get(event, 0) + int(fields[0])
    return counts


@functools.cache
def reason_to_skip():
    if os.geteuid() or not cgroup_root() or not os.access(cgroup_root(), os.W_OK):
        return "sampling needs root and a writable cgroup v2 hierarchy"
    if not shutil.which("perf"):
        return "perf is not installed"
    if not perf_counts(["instructions"], "true").get("instructions"):
        return "this machine has no hardware counters"
    return None


@pytest.fixture
def host():
    if reason_to_skip():
        pytest.skip(reason_to_skip())
    with Host() as made:
        yield made


def profile(host, program, event, by):
    """Starts the daemon with its default events, and reports on one run of the program."""
    if not any(perf_counts([name], program).get(name) for name in PERF_NAMES[event]):
        pytest.skip(f"perf counts nothing like {event} here")
    status = host.start(events="auto", rate=499)
    left_out = {row["name"]: row["reason"] for row in status["left_out"]}
    assert event not in left_out, f"perf counts it, but: {left_out[event]}"
    pid = host.run(program)
    host.settle()
    assert {row["name"]: row["state"] for row in host.call("status")["events"]}[event] == "counting"
    report = host.query(by, pid=pid, event=event)
    assert report["event"]["source"] == "hardware"
    return report


def test_a_pointer_chase_tops_llc_miss(host):
    report = profile(host, host.compile("chase", CHASE), "llc-miss", "symbol")
    assert report["rows"][0]["symbol"] == "chase_far"
    assert share_of(report, symbol="chase_near") < 0.05


def test_a_pointer_chase_tops_llc_miss_from_ibs(host):
    if execute("perf", "record", "-a", "-e", "ibs_op//", "-o", host.dir / "perf.data", "true",
               check=False).returncode:
        pytest.skip("perf cannot sample with IBS here")
    host.start(events="llc-miss:p")
    pid = host.run(host.compile("chase", CHASE))
    host.settle()
    report = host.query("symbol", pid=pid)
    assert report["event"]["precise"] and report["rows"][0]["symbol"] == "chase_far"


def test_sprawling_code_tops_l1i_miss(host):
    report = profile(host, host.compile("sprawl", SPRAWL), "l1i-miss", "symbol")
    assert report["rows"][0]["symbol"] == "sprawl"
    assert share_of(report, symbol="tight") < 0.05


@pytest.mark.parametrize("event", ["instructions", "cycles", "cache-misses"])
def test_totals_are_within_a_tenth_of_perf_stat(host, event):
    program = host.compile("chase", CHASE)
    if not perf_counts([event], "ls", "-R", "/usr/include").get(event):
        pytest.skip(f"perf counts no {event} here")
    host.start(events=event)
    # One run, seen by both: perf's child joins the sampled cgroup.
    counts = perf_counts([event], "sh", "-c", 'echo 0 >"$1" && exec "$2"', "sh",
                         host.cgroup / "cgroup.procs", program)
    host.settle()
    report = host.query("comm", event=event)
    assert value_of(report, comm="chase") == pytest.approx(counts[event], rel=0.1)


def test_instructions_and_ipc_are_within_a_tenth_of_perf_stat(host):
    program = host.compile("chase", CHASE)
    host.start(events="auto")
    counts = perf_counts(["instructions", "cycles"], "sh", "-c", 'echo 0 >"$1" && exec "$2"', "sh",
                         host.cgroup / "cgroup.procs", program)
    host.settle()
    row = host.query("process", event="cpu-clock", comm="chase")["rows"][0]
    assert row["instructions"] == pytest.approx(counts["instructions"], rel=0.1)
    assert row["ipc"] == pytest.approx(counts["instructions"] / counts["cycles"], rel=0.1)
