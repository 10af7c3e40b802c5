#!/usr/bin/python3
"""How near mem-wait comes to the true wait of real programs, which an experiment gives.

    sudo tests/bench/mem_wait.py [--rates HZ,...] [--seconds N] [--detail] [--keep DIR] [PROGRAM...]

Two copies of a program in twins/ build the same structure, then take turns on one CPU to do as many
look-ups. The hot twin's keys fit the private cache, and the tail twin draws some from all the keys.
The tail twin's extra CPU time is its true wait. The overlap of two profiles is the sum of the
smaller share of each function. Run it on a machine that is doing nothing else.
"""
import argparse
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from meters import Host, overlap
from programs import execute
from tables import machine, print_table

TWINS = Path(__file__).resolve().with_name("twins")
# Each one's source, Debian package, and a shell command that prints its flags. They are linked
# statically, since Debian strips shared libraries but leaves the names in archives.
PROGRAMS = {
    "cpython": ("python.cc", "libpython3-dev",
                "pkg-config --static --cflags --libs python3-embed expat zlib"),
    "perl": ("perl.cc", "libperl-dev", "perl -MExtUtils::Embed -e ccopts -e ldopts"),
    "lua": ("lua.c", "liblua5.4-dev", "pkg-config --static --cflags --libs lua5.4"),
    "sqlite": ("sqlite.c", "libsqlite3-dev", "pkg-config --static --cflags --libs sqlite3"),
    "lmdb": ("lmdb.c", "liblmdb-dev", "pkg-config --static --cflags --libs lmdb"),
    "glib": ("glib.c", "libglib2.0-dev", "pkg-config --static --cflags --libs glib-2.0"),
    "unordered_map": ("unordered_map.cc", "g++", "true"),
    "map": ("map.cc", "g++", "true"),
    "go": ("map.go", "golang-go", None),
}
SAME_HASHES = {"PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0"}
TOP = 15


class Profile(NamedTuple):
    """One twin's nanoseconds, by (function, offset), and its CPU time as the scheduler counts."""
    time: Counter
    wait: Counter
    exact_ns: int

    def waiting_part(self):
        return self.wait.total() / self.time.total()


class Run(NamedTuple):
    rate: int
    hot: Profile
    tail: Profile

    def true_part(self):
        return 1 - self.hot.exact_ns / self.tail.exact_ns

    def truth(self):
        return by_function(self.tail.time) - by_function(self.hot.time)


def by_function(places):
    functions = Counter()
    for (function, _), value in places.items():
        functions[function] += value
    return functions


def build(host, name):
    source, _, flags = PROGRAMS[name]
    if source.endswith(".go"):
        execute("go", "build", "-o", host.dir / name, TWINS / source)
        return host.dir / name
    return host.compile(name, TWINS / source, "-static",
                        *shlex.split(execute("sh", "-c", flags).stdout), "-lm",
                        compiler="g++" if source.endswith(".cc") else "gcc")


def await_line(twin):
    if not twin.stdout.readline():
        sys.exit(f"{shlex.join(twin.args)} ended with status {twin.wait()}")


def take_turns(twins, seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        for twin in twins:
            twin.stdin.write(b"\n")
            await_line(twin)


def threads(twin):
    return list(Path(f"/proc/{twin.pid}/task").iterdir())


def cpu_ns(twin):
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads(twin))


def move(twins, host):
    for twin in twins:
        (host.cgroup / "cgroup.procs").write_text(str(twin.pid))


def sampled(host, twin, event):
    places = Counter()
    for row in host.query("address", event=event, pid=twin.pid, user=True)["rows"]:
        places[row["symbol"] or row["object"] or "[other]", row["offset"]] += row["value"]
    return places


def measure(home, twins, rate, seconds):
    """The twins visit a new daemon's cgroup, so that it sees neither set-up nor an earlier run."""
    with Host() as host:
        host.shows_log = False
        host.start(events="cpu-clock,mem-wait", rate=rate)
        move(twins, host)
        before = [cpu_ns(twin) for twin in twins]
        take_turns(twins, seconds)
        spent = [cpu_ns(twin) - earlier for twin, earlier in zip(twins, before)]
        host.settle(after=1)
        profiles = [Profile(sampled(host, twin, "cpu-clock"), sampled(host, twin, "mem-wait"), ns)
                    for twin, ns in zip(twins, spent)]
        move(twins, home)
    if not all(profile.time for profile in profiles):
        sys.exit(f"a twin had no samples in {seconds} s at {rate} Hz")
    return Run(rate, *profiles)


def experiment(name, options):
    """A run at each rate, by rate; None if the program cannot be built."""
    with Host() as home:
        try:
            program = build(home, name)
        except (AssertionError, FileNotFoundError) as failure:
            print(f"Skipped {name}, which needs {PROGRAMS[name][1]}: {failure}", file=sys.stderr)
            return None
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            shutil.copy(program, options.keep)
        twins = [home.spawn(program, keys, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            bufsize=0, env=SAME_HASHES) for keys in ("hot", "tail")]
        for twin in twins:
            await_line(twin)
            for thread in threads(twin):
                os.sched_setaffinity(int(thread.name), {max(os.sched_getaffinity(0))})
        take_turns(twins, 0.2)
        return {rate: measure(home, twins, rate, options.seconds) for rate in options.rates}


def best_possible(run, reference):
    """About the overlap that sampling noise leaves to a perfect mem-wait."""
    draw = random.Random(1)

    def noisy(values, rate):
        return Counter({function: draw.gauss(value, (value * 1e9 / rate) ** 0.5)
                        for function, value in values.items()})

    truth, hot = reference.truth(), by_function(reference.hot.time)
    overlaps = []
    for _ in range(100):
        wait = +noisy(truth, run.rate)
        # In the reference run itself, the same samples make both profiles.
        seen = wait if run is reference else +noisy(truth, reference.rate)
        overlaps.append(overlap(wait, seen + noisy(hot, reference.rate)
                                - noisy(hot, reference.rate)))
    return statistics.mean(overlaps)


def figures(run, reference):
    truth, said = reference.truth(), run.tail.waiting_part()
    return [run.true_part(), said, said - run.true_part(), run.hot.waiting_part(),
            overlap(by_function(run.tail.wait), truth), overlap(by_function(run.tail.time), truth),
            best_possible(run, reference)]


def print_rate(results, rate, highest):
    def cells(name, values, sign):
        return [name, *(f"{100 * value:{sign}.1f}" if column == 2 else f"{value:.0%}"
                        for column, value in enumerate(values))]

    table = {name: figures(runs[rate], runs[highest]) for name, runs in results.items()}
    means = [statistics.mean(map(abs, column)) for column in zip(*table.values())]
    print(f"\nAt {rate} Hz" + (":" if rate == highest else
                               f", with the truth by function from the run at {highest} Hz, which "
                               "has less noise:"))
    print_table(["Program", "True waiting part", "`mem-wait`", "Error, points", "Hot twin's part",
                 "Overlap: `mem-wait`", "Overlap: CPU time", "Overlap: best that noise allows"],
                [*(cells(name, values, "+") for name, values in table.items()),
                 cells("Mean, without signs", means, "")])


def print_detail(name, run):
    def parts(key, hot_time, tail_time, hot_wait, tail_wait):
        return [f"{value / run.tail.time.total():.1%}" for value in (
            tail_time[key], tail_time[key] - hot_time[key], tail_wait[key], hot_wait[key])]

    def top(hot_time, tail_time, _, tail_wait):
        return ((tail_time - hot_time) | tail_wait).most_common(TOP)

    heads = ["CPU time", "Truth", "`mem-wait`", "Hot twin's `mem-wait`"]
    places = run.hot.time, run.tail.time, run.hot.wait, run.tail.wait
    functions = [by_function(values) for values in places]
    print(f"\n{name} at {run.rate} Hz, as parts of the tail twin's CPU time:")
    print_table(["Function", *heads],
                ([f"`{key[:70]}`", *parts(key, *functions)] for key, _ in top(*functions)))
    print("\nCPU time lands behind the instruction that stalls, and `mem-wait` on it:")
    hottest = {key for values in (run.tail.time - run.hot.time, run.tail.wait)
               for key, _ in values.most_common(TOP) if key[1] is not None}
    print_table(["Function", "Offset in the file", *heads],
                ([f"`{key[0][:70]}`", f"{key[1]:#x}", *parts(key, *places)]
                 for key in sorted(hottest, key=lambda key: key[1])))


def parse_options():
    def rates(text):
        return sorted({int(word) for word in text.split(",")}, reverse=True)

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    parser.add_argument("--rates", type=rates, default="997,99", metavar="HZ,...")
    parser.add_argument("--seconds", type=float, default=20, help="for each program and rate")
    parser.add_argument("--detail", action="store_true",
                        help="list the top functions and instructions at the highest rate")
    parser.add_argument("--keep", type=Path, metavar="DIR",
                        help="copy the programs here, to disassemble them")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"no program is named {min(unknown)}; there are {', '.join(PROGRAMS)}")
    if os.geteuid():
        parser.error("run it as root")
    return options


def main():
    options = parse_options()
    print(machine(), flush=True)
    results = {name: runs for name in options.programs or PROGRAMS
               if (runs := experiment(name, options))}
    if not results:
        sys.exit("no program could be built")
    for rate in options.rates:
        print_rate(results, rate, options.rates[0])
    for name, runs in results.items() if options.detail else ():
        print_detail(name, runs[options.rates[0]])


if __name__ == "__main__":
    main()
