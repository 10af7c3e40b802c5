#!/usr/bin/python3
"""How much is named, and how far the shares by symbol agree with perf record on the same run.

    sudo tests/bench/names_beside_perf.py [--keep DIR] [--seconds N] [--rate HZ] [PROGRAM...]

CPython, Redis and SQLite are built with symbols in DIR, as for typed_share.py. gcc is the host's,
and has all its symbols only if its debug package is installed. The overlap of two profiles is the
sum over symbols of the smaller share. perf samples twice, on two timers, and its overlap with
itself shows how much of the gap is only sampling noise.
"""
import argparse
import collections
import os
import re
import subprocess
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "rig"))

from host import Host  # noqa: E402
from meters import cgroup_seconds, overlap  # noqa: E402
from programs import execute  # noqa: E402
from typed_share import built  # noqa: E402
from waiting import wait_for  # noqa: E402

PYTHON = """
import json, re
while True:
    text = json.dumps({str(i): [i, i / 7] for i in range(5000)})
    sorted(json.loads(text)), re.findall(r"[0-9]+7", text)
"""
SQL = """
create view counting as
    with recursive c(n) as (select 1 union all select n + 1 from c) select n from c;
create table t(k integer primary key, v);
insert into t select n, printf('%060d', n * 7919) from counting limit 300000;
create index i on t(v);
select sum(length(v)), count(distinct v) from counting
    cross join t on k = n * 7919 % 300000;
"""
SOURCE = "".join(f"""
int walk{i}(int *cells, int count) {{
    int sum = {i};
    for (int at = 0; at < count; at++)
        sum += cells[at] % {i + 3} ? cells[at] * sum : walk{i}(cells + at, count / 2);
    return sum;
}}""" for i in range(20000))
ARGUMENTS = {
    "cpython": ["-c", PYTHON],
    "redis": ["--port", "0", "--unixsocket", "redis", "--save", ""],
    "sqlite": [":memory:", SQL],
    "gcc": ["-O2", "-S", "-o", "source.s", "source.c"],
}
REDIS_LOAD = ["-s", "redis", "-l", "-q", "-P", "64", "-r", "100000", "-n", "50000",
              "-t", "set,get,incr,sadd,hset,zadd"]
SAMPLE = re.compile(r"\s*(\w+):\s+[0-9a-f]+ (.*) \((.*)\)$")


def key_of(path, symbol):
    """The two tools may pick different aliases: malloc, __libc_malloc, __GI___libc_malloc."""
    name = re.sub(r"^(_|GI_|libc_)+|@@?[A-Z].*", "", symbol or "[unknown]")
    # perf adds a function's overloads together, and in C++ its clones too.
    name = re.sub(r"(?<!operator)\((?!anonymous).*", "", name)
    return Path(path or "").name.replace(".kallsyms", ""), name


def named_share(profile):
    return 1 - sum(n for (_, name), n in profile.items() if name == "[unknown]") / profile.total()


def record(host, name, program, options):
    """Runs a program under perf, in a cgroup that the daemon watches, for a set CPU time."""
    group = host.cgroup / name
    group.mkdir()
    timers = [f"--event=cpu-clock/period={int(1e9 / (options.rate * skew))},name={label}/"
              for label, skew in (("one", 1.013), ("two", 0.983))]
    command = ["perf", "record", "--quiet", "--no-buildid-cache", "--output=perf.data", *timers,
               "sh", "-c", f'echo 0 >{group}/cgroup.procs; exec "$@"', "-",
               program, *ARGUMENTS[name]]
    quiet = {"cwd": host.dir, "stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    started = [subprocess.Popen(command, **quiet, stderr=subprocess.DEVNULL)]
    try:
        if name == "redis":
            wait_for("Redis to listen", (host.dir / "redis").exists)
            started.append(subprocess.Popen([program.with_name("redis-benchmark"), *REDIS_LOAD],
                                            **quiet, stderr=subprocess.DEVNULL))
        wait_for(f"{name} to use its time", timeout=170, probe=lambda: (
            cgroup_seconds(group) > options.seconds or started[0].poll() is not None))
        assert started[0].poll() is None, f"{name} or perf ended early"
    finally:
        (group / "cgroup.kill").write_text("1")
        for load in started[1:]:
            load.kill()
        for process in started:
            process.wait()


def profiles_of_perf(host):
    profiles = collections.defaultdict(collections.Counter)
    script = execute("perf", "script", "--input=perf.data", "--fields=event,ip,sym,dso",
                     cwd=host.dir, timeout=170)
    for match in filter(None, map(SAMPLE.match, script.stdout.splitlines())):
        profiles[match[1]][key_of(match[3], match[2])] += 1
    return profiles["one"], profiles["two"]


def measure(name, options):
    program = "gcc" if name == "gcc" else built(name, options.keep.resolve())
    with Host() as host:
        (host.dir / "source.c").write_text(SOURCE)
        host.start("--stacks", "off", "--interval", "10s", rate=options.rate)
        record(host, name, program, options)
        host.settle()
        ours = collections.Counter()
        for row in host.query("symbol")["rows"]:
            ours[key_of(row["object"], row["symbol"])] += row["samples"]
        host.stop()
        return ours, *profiles_of_perf(host)


def show(name, ours, perf, again):
    print(f"{name:14}{ours.total():9}{len(ours):9}{named_share(ours):9.2%}{named_share(perf):12.2%}"
          f"{overlap(ours, perf):10.1%}{overlap(again, perf):14.1%}", flush=True)


def show_differences(ours, perf, _):
    def gap(key):
        return abs(ours[key] / ours.total() - perf[key] / perf.total())

    for key in sorted(ours | perf, key=gap, reverse=True)[:20]:
        print(f"    {ours[key]:6} here, {perf[key]:6} in perf:", *key)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--keep", type=Path, default="/var/cache/cachemon-bench", metavar="DIR")
    parser.add_argument("--detail", action="store_true", help="list the largest differences")
    parser.add_argument("--seconds", type=float, default=10, help="of CPU time for each program")
    parser.add_argument("--rate", type=int, default=4999)
    parser.add_argument("programs", nargs="*", default=list(ARGUMENTS))
    options = parser.parse_args()
    if os.geteuid() or set(options.programs) - set(ARGUMENTS):
        parser.error(f"run it as root, on any of {', '.join(ARGUMENTS)}")
    print(f"{'':14}{'samples':>9}{'symbols':>9}{'named':>9}{'perf named':>12}{'overlap':>10}"
          f"{'perf to perf':>14}")
    mix = [collections.Counter() for _ in range(3)]
    for name in options.programs:
        profiles = measure(name, options)
        show(name, *profiles)
        if options.detail:
            show_differences(*profiles)
        mix = [so_far + profile for so_far, profile in zip(mix, profiles)]
    show("all", *mix)


if __name__ == "__main__":
    main()
