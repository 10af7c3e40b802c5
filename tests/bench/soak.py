#!/usr/bin/python3
"""The daemon at its defaults under real load, with its memory, descriptors and disk over time.

    sudo tests/bench/soak.py [--minutes N] [--share PERCENT]

The load is CPython, SQLite and g++ in turn, beside new binaries, a scraper and a client.
"""
import argparse
import itertools
import os
import shutil
import signal
import socket
import time
import urllib.request

from meters import COMPILER, PYTHON, SQLITE, Rig, bytes_under, descriptors, memory

REPORTS = 10
TURN_SECONDS = 5


def run_new_binary(rig, template, number):
    program = shutil.copy(template, rig.dir / f"job{number}")
    with open(program, "ab") as file:
        file.write(str(number).encode())
    rig.run(program)
    os.unlink(program)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--share", type=int, default=100, help="of the time that the load runs")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    loads, numbers = itertools.cycle([PYTHON, SQLITE, COMPILER]), itertools.count()
    with Rig() as rig:
        template = rig.burner("job", 15)
        rig.start_metered("--metrics", port, "--metrics-detail", "on", events="auto", rate=99)
        began = time.monotonic()
        print("minutes  processes MB  maps MB  descriptors  state MB  CPU s   samples  lost")
        for report in range(1, REPORTS + 1):
            while time.monotonic() - began < options.minutes * 60 * report / REPORTS:
                load = rig.spawn(*next(loads), start_new_session=True, env={
                    **os.environ, "TMPDIR": str(rig.dir)})
                for _ in range(10):
                    run_new_binary(rig, template, next(numbers))
                time.sleep(TURN_SECONDS * options.share / 100)
                os.killpg(load.pid, signal.SIGKILL)
                load.wait()
                direct.open(f"http://127.0.0.1:{port}/metrics").read()
                rig.call("top")
                time.sleep(TURN_SECONDS * (1 - options.share / 100))
            status, pids = rig.call("status"), rig.daemon_pids()
            state = bytes_under(rig.state)
            own, maps = memory(pids)
            print(f"{(time.monotonic() - began) / 60:7.0f}{own:14.1f}{maps:9.1f}"
                  f"{len(descriptors(pids)):13}{state / 2**20:10.1f}{rig.cpu_seconds():7.1f}"
                  f"{status['events'][0]['samples']:10}{sum(status['losses'].values()):6}",
                  flush=True)
        rig.settle()
        taken = rig.call("status")["events"][0]
        stored = rig.query("comm", event=taken["name"], since="7d")["total"]["samples"]
        print(f"{next(numbers)} new binaries; {stored} of {taken['samples']} samples are reported")


if __name__ == "__main__":
    main()
