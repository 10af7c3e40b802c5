#!/usr/bin/python3
"""What mem-wait's probes add to a sample, and how its cost grows with threads and sites.

    sudo tests/bench/probes.py [--rounds N] [--seconds N]

Two daemons sample the same programs at once, and differ in one setting. Run it on a machine that
is doing nothing else. Each figure is a median, with its range.
"""
import argparse
import time

from cost import windows
from meters import CPUS, PYTHON, Rig, bpf_timing, bpf_work, show, spread

EVENTS = "cpu-clock,mem-wait"
CHASE = """
#include <pthread.h>
#define LINES (2 << 20)
static char *lines;
SITES
static void *run(void *at) { for (;;) { CALLS } }
int main(int argc, char **argv)
{
    pthread_t thread;

    lines = malloc(64L * LINES);
    for (long i = 0; i < LINES; i++)
        *(void **)(lines + i * 64) = lines + (i * 1664525 + 1013904223) % LINES * 64;
    for (int i = 0; i < atoi(argv[1]); i++)
        pthread_create(&thread, NULL, run, lines + i * 6400);
    pause();
}
"""


def chase(rig, sites, threads):
    """A command whose every sample is at a load that misses: the dearest case."""
    source = CHASE.replace("SITES", "".join(
        f"NAMED void *step{i}(void **at) {{ return *at; }}\n" for i in range(sites)))
    calls = "".join(f"at = step{i}(at);" for i in range(sites))
    return [[rig.compile("chase", source.replace("CALLS", calls)), threads]]


def costs(options, load, rate, others):
    """By round: the microseconds of BPF and of the daemon for a sample, with and without."""
    with Rig() as rig, Rig() as other:
        def read():
            return [figure for each in (rig, other)
                    for figure in (*bpf_work(each.daemon_pids()), each.cpu_seconds())]

        rig.start_metered(events=EVENTS, rate=rate)
        other.start_metered("--only-cgroup", rig.cgroup, *others, events=EVENTS, rate=rate)
        for command in load(rig):
            rig.spawn(*command)
        time.sleep(options.seconds)  # names and recipes are read once
        return [[1e6 * part for part in (bpf / runs, daemon / runs, its_bpf / its_runs)]
                for bpf, runs, daemon, its_bpf, its_runs, _ in windows(options, read)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="of each round")
    options = parser.parse_args()
    with bpf_timing():
        print("BPF time for a sample, less that with --probes off")
        for name, load in (("CPython", lambda rig: [PYTHON] * CPUS),
                           ("a chase through memory", lambda rig: chase(rig, 1, CPUS))):
            for rate in 99, 997:
                rounds = costs(options, load, rate, ["--probes", "off"])
                show(f"{name} at {rate} Hz",
                     spread([on - off for on, _, off in rounds], unit=" µs"))
        print("BPF and daemon time for a sample of the chase at 997 Hz")
        for sites, threads in (100, CPUS), (100, 10 * CPUS), (1000, CPUS):
            rounds = costs(options, lambda rig: chase(rig, sites, threads), 997, [])
            show(f"{sites} sites, {threads} threads",
                 spread([bpf + daemon for bpf, daemon, _ in rounds], unit=" µs"))


if __name__ == "__main__":
    main()
