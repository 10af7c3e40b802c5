#!/usr/bin/python3
"""How well mem-wait, and plain CPU time, agree with simulated cache misses on real programs.

    sudo tests/bench/mem_wait.py [--rate HZ] [--seconds N] [--keep DIR] [--detail] [PROGRAM...]

Callgrind runs Cachegrind's simulator and, unlike Cachegrind, reports by address, so the stripped
programs of the distribution will do. Their functions are taken from their unwind tables. The
overlap of two profiles is the sum of the smaller share of each function, or of each instruction.
"""
import argparse
import bisect
import collections
import contextlib
import functools
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(RIG := Path(__file__).resolve().parent.parent / "rig"))

from host import Host  # noqa: E402
from meters import overlap  # noqa: E402
from programs import execute  # noqa: E402
from waiting import wait_for  # noqa: E402

PYTHON = """
keys = [str(i * 7919) for i in range(200000)]
table = dict.fromkeys(keys, 1)
at = total = 0
for _ in range(400000):
    at = (at * 31 + 7) % 199999
    total += table[keys[at]]
"""
SQL = """
create table t(k integer primary key, v);
insert into t select value, printf('%060d', value) from generate_series(1, 150000);
select sum(length(v)) from generate_series(1, 200000) join t on k = value * 7919 % 150000;
"""
PERL = "my %seen; $seen{$_}++ while <>; my $n = 0; $n += $_ for values %seen"
PROGRAMS = {
    "python": ["/usr/bin/python3", "-S", "-c", PYTHON],
    "sqlite": ["sqlite3", ":memory:", SQL],
    "perl": ["perl", "-e", PERL, "words"],
    "mawk": ["mawk", "{ seen[$1]++ }", "words"],
    "sort": ["sort", "--parallel=1", "words"],
    "xz": ["xz", "-6", "-c", "few-words"],
    "bzip2": ["bzip2", "-c", "few-words"],
    "gzip": ["gzip", "-c", "few-words"],
    "jq": ["jq", "-Rn", "[inputs | {word: ., size: length}] | unique_by(.word)", "few-words"],
}
ENVIRONMENT = {
    "PATH": "/usr/bin", "LC_ALL": "C", "PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0",
    # Valgrind has no AVX-512, and both runs must use the same string functions.
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-RTM",
}
UPDATES_SOUGHT = 30
TOP = 5
# An instruction that misses does so this often, at least.
MISSING = 0.01


def write_inputs(folder):
    draw = random.Random(1)
    words = [f"{draw.getrandbits(48):x}\n" for _ in range(200000)]
    lines = draw.choices(words, k=400000)
    (folder / "words").write_text("".join(lines))
    (folder / "few-words").write_text("".join(lines[:100000]))


def private_cache():
    """As Valgrind's options spell it."""
    for cache in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        if (cache / "level").read_text() == "2\n" and (cache / "size").exists():
            size = int((cache / "size").read_text().rstrip("K\n")) << 10
            return f"{size},{(cache / 'ways_of_associativity').read_text().strip()},64"
    return f"{1 << 20},8,64"


@functools.cache
def layout(path):
    """A file's (offset, address, size) segments, and the addresses where its functions start."""
    text = execute("readelf", "-W", "--segments", "--debug-dump=frames,no-follow-links", path,
                   check=False).stdout
    segments = [[int(number, 16) for number in found]
                for found in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", text)]
    return segments, sorted(int(start, 16) for start in re.findall(r"FDE .* pc=(\w+)", text))


def function_of(place):
    path, address = place
    starts = layout(path)[1]
    return path, starts[bisect.bisect(starts, address) - 1] if starts else 0


def only_stores(place):
    path, address = place
    listing = execute("objdump", "--disassemble", "--no-show-raw-insn", path,
                      f"--start-address={address}", f"--stop-address={address + 15}").stdout
    return re.search(rf"{address:x}:\t(rep stos|v?mov|set|push|call|st[rpu])", listing)


def simulate(command, folder, output):
    """Executions, and last-level read and write misses, by (file, address)."""
    if not output.exists():
        subprocess.run(["valgrind", "-q", "--tool=callgrind", "--cache-sim=yes",
                        f"--LL={private_cache()}", "--dump-instr=yes", "--dump-line=no",
                        "--compress-pos=no", "--compress-strings=no", "--skip-plt=no",
                        f"--callgrind-out-file={output}", *command], cwd=folder, env=ENVIRONMENT,
                       check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    executions, reads, writes = (collections.Counter() for _ in range(3))
    lines = iter(output.read_text().splitlines())
    for line in lines:
        if line.startswith("events:"):
            columns = [line.split().index(name) for name in ("Ir", "DLmr", "DLmw")]
        elif line.startswith("ob="):
            path = os.path.realpath(line[3:])
        elif line.startswith("calls="):
            next(lines)  # the callee's cost
        elif line.startswith("0x"):
            fields = line.split() + ["0"] * max(columns)
            for counts, column in zip((executions, reads, writes), columns):
                counts[path, int(fields[0], 16)] += int(fields[column])
    # Callgrind counts an update as a write. To Cachegrind, and to the CPU, it is a read first.
    for place, _ in writes.most_common(UPDATES_SOUGHT):
        if os.path.isfile(place[0]) and not only_stores(place):
            reads[place] += writes.pop(place)
    return executions, reads, writes


def sampled(host, event, runs):
    values = collections.Counter()
    for row in host.query("address", event=event, user=True)["rows"]:
        if (row["object"] or "").startswith("/") and row["offset"] is not None:
            path = os.path.realpath(row["object"])
            for offset, address, size in layout(path)[0]:
                if offset <= row["offset"] < offset + size:
                    values[path, row["offset"] - offset + address] += row["value"] / runs
    return values


def profile(command, folder, options):
    """{event: one run's values by (file, address)}, with llc-miss where the host has it."""
    def children_seconds():
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime

    with contextlib.redirect_stdout(None), Host() as host:
        host.start("--stacks", "off", events="auto", rate=options.rate)
        until, runs = children_seconds() + options.seconds, 0
        while children_seconds() < until:
            host.run(*command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
            runs += 1
        host.settle(after=3)  # for the last verdicts
        has_pmu = not host.ctl("query", "--event", "llc-miss", check=False).returncode
        return {event: sampled(host, event, runs)
                for event in ["cpu-clock", "mem-wait"] + ["llc-miss"] * has_pmu}


def one_instruction_back(values, executed):
    """A timer lands behind the instruction that stalls, as anyone who reads CPU time allows for."""
    places, moved = sorted(executed), collections.Counter()
    for place, value in values.items():
        moved[places[bisect.bisect_left(places, place) - 1]] += value
    return moved


def measure(command, folder, simulation, options):
    executions, reads, writes = simulation
    found = profile(command, folder, options)
    found["cpu-clock"] = one_instruction_back(found["cpu-clock"], executions)
    return found | {"executions": executions, "read misses": +reads, "all misses": reads + writes}


def by_function(values):
    functions = collections.Counter()
    for place, value in values.items():
        functions[function_of(place)] += value
    return functions


def top_in_common(one, other):
    return len(dict(one.most_common(TOP)).keys() & dict(other.most_common(TOP)).keys())


def part_on_misses(guess, truth, executions):
    return sum(value for place, value in guess.items()
               if truth[place] > MISSING * executions[place]) / (guess.total() or 1)


def print_markdown(heads, rows):
    print(f"| Program | {' | '.join(heads)} |\n{'|---' * (len(heads) + 1)}|")
    for row in rows:
        print("|", " | ".join(row), "|")
    print()


def print_tables(truth_name, results):
    def for_each_guess(*measures):
        return [f"{measure}: {guess}" for measure in measures
                for guess in ("CPU time", "`mem-wait`")]

    totals, overlaps, tops = [], [], []
    for name, found in results.items():
        truth, guesses = found[truth_name], (found["cpu-clock"], found["mem-wait"])
        truths, functions = by_function(truth), [by_function(guess) for guess in guesses]
        totals.append([name, f"{truth.total() / guesses[0].total() * 1000:.1f}",
                       f"{guesses[1].total() / guesses[0].total():.0%}"])
        overlaps.append([name, *(f"{overlap(guess, truths):.0%}" for guess in functions),
                         *(f"{overlap(guess, truth):.0%}" for guess in guesses)])
        tops.append([name, *(str(top_in_common(guess, truths)) for guess in functions),
                     *(f"{part_on_misses(guess, truth, found['executions']):.0%}"
                       for guess in guesses)])
    print(f"\nAgainst {truth_name}:\n")
    print_markdown(["Misses a µs", "`mem-wait`'s share of CPU time"], totals)
    print_markdown(for_each_guess("Overlap by function", "Overlap by instruction"), overlaps)
    print_markdown(for_each_guess(f"Top {TOP}", "On misses"), tops)


def print_detail(name, found):
    print(f"\n{name}")
    columns = {key: found[key] for key in ("read misses", "mem-wait", "cpu-clock")}
    for place in sorted({place for values in columns.values()
                         for place, _ in values.most_common(8)}):
        shares = (f"{key} {values[place] / (values.total() or 1):.1%}"
                  for key, values in columns.items())
        print(f"    {Path(place[0]).name}+{place[1]:#x}:", ", ".join(shares))


def seconds_to_a_verdict():
    """From a program's start until a report has half of the time of its chase as a wait."""
    def is_judged():
        spent, waited = (host.query("symbol", event=event, symbol="chase_far")["total"]["value"]
                         for event in ("cpu-clock", "mem-wait"))
        return waited > spent / 2

    with contextlib.redirect_stdout(None), Host() as host:
        program = host.compile("waits", RIG / "waits.c")
        host.start(events="cpu-clock,mem-wait", rate=99)
        host.spawn(program, 60000, "fifth")
        started = time.monotonic()
        wait_for("a verdict", is_judged, timeout=60)
        return time.monotonic() - started


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    parser.add_argument("--rate", type=int, default=997)
    parser.add_argument("--seconds", type=float, default=4, help="of CPU time for each program")
    parser.add_argument("--keep", type=Path, help="keep the simulations here, and reuse them")
    parser.add_argument("--detail", action="store_true", help="list the top instructions")
    options = parser.parse_args()
    options.programs = options.programs or list(PROGRAMS)
    if os.geteuid() or set(options.programs) - set(PROGRAMS):
        parser.error(f"run it as root, on any of {', '.join(PROGRAMS)}")
    tools = ["valgrind", "readelf", *(PROGRAMS[name][0] for name in options.programs)]
    if missing := [tool for tool in tools if not shutil.which(tool, path=ENVIRONMENT["PATH"])]:
        sys.exit(f"not installed: {', '.join(missing)}")
    return options


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder)
        kept = (options.keep or folder).resolve()
        kept.mkdir(exist_ok=True)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            simulations = {name: pool.submit(simulate, PROGRAMS[name], folder,
                                             kept / f"{name}.callgrind")
                           for name in options.programs}
        results = {name: measure(PROGRAMS[name], folder, simulation.result(), options)
                   for name, simulation in simulations.items()}
    for name, found in results.items() if options.detail else ():
        print_detail(name, found)
    # What a host's report would be, had each program had the same CPU time on it.
    together = collections.defaultdict(collections.Counter)
    for found in results.values():
        runs = 1e9 / found["cpu-clock"].total()
        for key, values in found.items():
            together[key].update({place: value * runs for place, value in values.items()})
    for truth in "read misses", "all misses", "llc-miss":
        if truth in together:
            print_tables(truth, results | {"All": together})
        else:
            print(f"\nAgainst {truth}: skipped, as this host cannot sample it.")
    print("\nSeconds to a verdict on a fifth of a CPU at 99 Hz:",
          *(f"{seconds_to_a_verdict():.1f}" for _ in range(3)))


if __name__ == "__main__":
    main()
