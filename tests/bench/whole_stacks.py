#!/usr/bin/python3
"""Whole stacks and bytes on disk for Debian's own programs, beside perf record --call-graph dwarf.

    sudo tests/bench/whole_stacks.py [--seconds N] [--rate HZ] [PROGRAM...]

Both watch the same process at the same time, from its start, with the daemon new and its tables
empty. A stack of perf's counts as whole if it ends where the program or a thread begins.
"""
import argparse
import re
import signal
import subprocess
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "rig"))

from host import Host  # noqa: E402
from meters import PYTHON, SQLITE, bytes_under  # noqa: E402
from programs import execute  # noqa: E402
from waiting import wait_for  # noqa: E402

PROGRAMS = {
    "python3": PYTHON,
    "redis-server": ["redis-server", "--port", "0", "--unixsocket", "redis", "--save", ""],
    "sqlite3": SQLITE,
}
REDIS_LOAD = ["redis-benchmark", "-s", "redis", "-l", "-q", "-P", "32", "-r", "100000",
              "-n", "100000", "-t", "set,get,incr,sadd,hset,zadd"]


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def record(host, name, seconds, rate):
    """Runs a program for that much CPU time under perf, and returns its pid."""
    target = host.spawn("sh", "-c", 'read go; exec "$@"', "sh", *PROGRAMS[name],
                        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    perf = subprocess.Popen(["perf", "record", "-q", "-N", "--call-graph", "dwarf", "-e",
                             "cpu-clock", "-F", str(rate), "-o", "perf.data", "-p",
                             str(target.pid)], cwd=host.dir)
    load = None
    try:
        wait_for("perf", lambda: (host.dir / "perf.data").exists())
        target.stdin.close()
        if name == "redis-server":
            wait_for("redis", lambda: (host.dir / "redis").exists())
            load = subprocess.Popen(REDIS_LOAD, cwd=host.dir, stdout=subprocess.DEVNULL,
                                    stderr=subprocess.DEVNULL)
        wait_for(name, lambda: cpu_seconds(target.pid) >= seconds, timeout=20 * seconds)
    finally:
        for process in filter(None, (load, target)):
            process.kill()
            process.wait()
        perf.send_signal(signal.SIGINT)
        perf.wait()
    return target.pid


def perf_whole_share(data):
    """Stripped programs have no name for _start, so the frame below it counts too."""
    script = execute("perf", "script", "--no-inline", "--max-stack", 1024, "-F", "ip,sym",
                     "-i", data, timeout=600).stdout
    stacks = [stack.splitlines() for stack in script.strip().split("\n\n")]
    outermost = re.compile(r"\b(_start|__libc_start_main|_dl_start_user|_*clone3?|start_thread)")
    return sum(bool(outermost.search(" ".join(stack[-3:]))) for stack in stacks) / len(stacks)


def measure(name, seconds, rate):
    with Host() as host:
        host.start("--interval", "10s", rate=rate)
        pid = record(host, name, seconds, rate)
        host.settle()
        report = host.query("stack", pid=pid)
        host.stop()
        samples = report["total"]["samples"]
        whole = sum(row["samples"] for row in report["rows"]
                    if row["stack"] and not row["truncated"])
        ours = sum(path.stat().st_size for path in host.state.glob("cachemon.db*"))
        state = bytes_under(host.state)
        perfs = (host.dir / "perf.data").stat().st_size
        print(f"{name:14}{samples:8}{whole / samples:8.1%}"
              f"{perf_whole_share(host.dir / 'perf.data'):8.1%}"
              f"{ours >> 10:13}{state >> 10:10}{perfs >> 10:10}   1/{perfs // ours}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=15, help="of CPU time for each program")
    parser.add_argument("--rate", type=int, default=997)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    options = parser.parse_args()
    print("program        samples   whole  perf's  database KB  state KB   perf KB   ratio")
    for name in options.programs or PROGRAMS:
        measure(name, options.seconds, options.rate)


if __name__ == "__main__":
    main()
