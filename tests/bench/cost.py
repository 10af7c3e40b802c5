#!/usr/bin/python3
"""What the daemon costs, beside perf and bpftrace on the same processes in the same run.

    sudo tests/bench/cost.py [--rounds N] [--seconds N] [PART...]

Run it on a machine that is doing nothing else. Each figure is a median, with its range.
"""
import argparse
import itertools
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

from meters import (COMPILER, CPUS, PYTHON, SQLITE, Rig, bpf_timing, bpf_work, memory, show, spread)
from programs import execute
from waiting import wait_for

DEFAULTS = {"events": "auto", "rate": 99}
BUSY_LOADS = {"g++ beside CPython": [COMPILER, PYTHON], "CPython and SQLite": [PYTHON, SQLITE]}


def windows(options, read):
    """How far each of read()'s numbers moves in a second, in each round."""
    for _ in range(options.rounds):
        began, before = time.monotonic(), read()
        time.sleep(options.seconds)
        after, length = read(), time.monotonic() - began
        yield [(late - early) / length for early, late in zip(before, after)]


def interrupt_seconds(options):
    """What one timer sample takes from a program, with no BPF attached."""
    with Rig() as rig:
        meter = rig.compile("interrupt", Path(__file__).with_name("interrupt.c"))
        costs = [float(execute(meter, DEFAULTS["rate"], 3).stdout) for _ in range(options.rounds)]
    show("one interrupt, with no BPF", spread([cost * 1e6 for cost in costs], ".1f", " µs"))
    return statistics.median(costs)


def busy(options):
    """A busy host at the defaults, in % of its CPUs"""
    interrupt = interrupt_seconds(options)
    for name, loads in BUSY_LOADS.items():
        with Rig() as rig:
            rig.start_metered(**DEFAULTS)
            for number, load in zip(range(CPUS), itertools.cycle(loads)):
                (rig.dir / str(number)).mkdir()
                rig.spawn(*load, cwd=rig.dir / str(number))
            time.sleep(2 * options.seconds)  # names and unwind tables are read once
            rounds = [[100 * part / CPUS for part in (daemon, bpf, runs * interrupt)]
                      for daemon, bpf, runs in
                      windows(options, lambda: (rig.cpu_seconds(), *bpf_work(rig.daemon_pids())))]
            show(f"{name}: BPF and daemon",
                 spread([daemon + bpf for daemon, bpf, _ in rounds], ".3f", "%"))
            for part, values in zip(("daemon", "BPF", "interrupts, on top"), zip(*rounds)):
                show(f"  {part}", spread(values, ".3f", "%"))
            show("  memory: processes + BPF maps", "%.1f + %.1f MB" % memory(rig.daemon_pids()))
            events = [event["name"] for event in rig.call("status")["events"]]
    show("events", ", ".join(events))


def timer_interrupts():
    lines = Path("/proc/interrupts").read_text().splitlines()
    return sum(int(word) for line in lines if "timer" in line.lower()
               for word in line.split()[1:CPUS + 1])


def idle(options):
    """An idle host at the defaults"""
    def read():
        return rig.cpu_seconds(), timer_interrupts()

    with Rig() as rig:
        rig.start_metered(**DEFAULTS)
        time.sleep(2)
        daemon, timers = zip(*windows(options, read))
        show("the daemon, in % of the CPUs", spread([100 * s / CPUS for s in daemon], ".4f", "%"))
        show("memory: processes + BPF maps", "%.1f + %.1f MB" % memory(rig.daemon_pids()))
        rig.ctl("pause", "1h")
        paused = next(windows(options, read))[1]
        show("timer interrupts a second for each CPU, over a pause's",
             spread([(rate - paused) / CPUS for rate in timers], ".0f"))


def timed(*command):
    began = time.monotonic()
    execute(*command)
    return time.monotonic() - began


def start_bpftrace(rig, key):
    """Counts the sampled cgroup's samples by `key`."""
    program = f'profile:hz:997 /cgroup == cgroupid("{rig.cgroup}")/ {{ @[{key}] = count(); }}'
    peer = rig.outside.spawn("bpftrace", "-e", program, cgroup="bpftrace",
                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for("bpftrace to sample", lambda: bpf_work([peer.pid])[1])
    return peer


def end(*peers):
    for peer in peers:
        peer.send_signal(signal.SIGINT)
    for peer in peers:
        peer.wait()


def race(rig, seconds, call_graph):
    """One round beside perf: its CPU and time to an answer, and ours."""
    data = rig.outside.dir / "perf.data"
    before = rig.cpu_seconds(), bpf_work(rig.daemon_pids())[0]
    workers = [rig.spawn(*PYTHON) for _ in range(2)]
    peer = f"perf-{workers[0].pid}"
    perf = rig.outside.spawn("perf", "record", "-q", "-N", "--call-graph", call_graph, "-e",
                             "cpu-clock", "-F", 997, "-o", data, "-p",
                             ",".join(str(worker.pid) for worker in workers), cgroup=peer)
    time.sleep(seconds)
    for worker in workers:
        worker.kill()
    end(perf)
    began = time.monotonic()
    rig.outside.run("perf", "report", "--stdio", "--no-children", "--no-inline", "-i", data,
                    cgroup=peer, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    report = time.monotonic() - began
    query = timed(*rig.cachectl(), "query", "--since", f"{seconds}s")
    data.unlink()
    return ((rig.cpu_seconds() - before[0]) / rig.cpu_seconds(peer),
            (bpf_work(rig.daemon_pids())[0] - before[1]) / rig.cpu_seconds(peer), query / report)


def peers(options):
    """Two CPythons at 997 Hz with stacks, as ratios to a peer"""
    with Rig() as rig:
        rig.start_metered()
        race(rig, 2, "fp")
        for call_graph, name in ("fp", "perf record -g"), ("dwarf", "perf's DWARF mode"):
            rounds = [race(rig, options.seconds, call_graph) for _ in range(options.rounds)]
            show(f"daemon CPU to {name} + report", spread([r[0] for r in rounds], ".3f"))
            show("  with BPF time", spread([r[0] + r[1] for r in rounds], ".3f"))
            show("  time to an answer", spread([r[2] for r in rounds], ".3f"))
        show("memory: processes + BPF maps", "%.1f + %.1f MB" % memory(rig.daemon_pids()))
        if not shutil.which("bpftrace"):
            return show("bpftrace", "skipped: it is not installed")
        before = rig.cpu_seconds(), bpf_work(rig.daemon_pids())[0]
        peer = start_bpftrace(rig, "ustack")
        rig.spawn(*PYTHON), rig.spawn(*PYTHON)
        time.sleep(options.seconds)
        its_bpf, its_memory = bpf_work([peer.pid])[0], sum(memory([peer.pid]))
        ours = rig.cpu_seconds() - before[0] + bpf_work(rig.daemon_pids())[0] - before[1]
        end(peer)
        show("CPU with BPF time to bpftrace's @[ustack], one round",
             f"{ours / (rig.cpu_seconds('bpftrace') + its_bpf):.3f}")
        show("  memory", f"{sum(memory(rig.daemon_pids())) / its_memory:.3f}")


def bpf(options):
    """BPF time for a sample at 997 Hz, against a program that only counts IPs"""
    if not shutil.which("bpftrace"):
        return show("bpftrace", "skipped: it is not installed")
    for name, stacks, events in (("no stack", "off", "cpu-clock"),
                                 ("no stack, with mem-wait", "off", "cpu-clock,mem-wait"),
                                 ("with its stack", "on", "cpu-clock")):
        with Rig() as rig:
            rig.start_metered("--stacks", stacks, events=events)
            for _ in range(CPUS):
                rig.spawn(*PYTHON)
            peer = start_bpftrace(rig, 'reg("ip")')
            time.sleep(2)
            brief = argparse.Namespace(rounds=options.rounds, seconds=options.seconds / 5)
            work = windows(brief, lambda: (*bpf_work(rig.daemon_pids()), *bpf_work([peer.pid])))
            rounds = [(ours / our_runs, its / its_runs) for ours, our_runs, its, its_runs in work]
            show(name, spread([ours / its for ours, its in rounds]) +
                 f"; {statistics.median(ours for ours, _ in rounds) * 1e9:.0f} ns")


PARTS = {part.__name__: part for part in (busy, idle, peers, bpf)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=10, help="of each round")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    options = parser.parse_args()
    with bpf_timing():
        for name in options.parts or PARTS:
            print(PARTS[name].__doc__)
            PARTS[name](options)


if __name__ == "__main__":
    main()
