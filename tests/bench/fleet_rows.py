#!/usr/bin/python3
"""What one host ships in an hour, and what ClickHouse makes of many such hosts.

    sudo tests/bench/fleet_rows.py [--seconds N] [--hosts N]

A build, Python, SQLite and Node run as four services, sampled fast so that seconds give an hour's
variety. The daemon rolls that up as an hour and exports it. The fleet is that hour a day long on
each host, every count drawn afresh, so that only the names repeat.
"""
import argparse
import json
import random
import sys
import time
import uuid
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "rig"))

import clickhouse  # noqa: E402
from host import Host  # noqa: E402
from meters import PYTHON, SQLITE  # noqa: E402
from past import HOUR, Past  # noqa: E402
from programs import execute  # noqa: E402

SERVICES = {
    "build": ["sh", "-c", "echo '#include <regex>\nstd::regex r(\"a\");' >r.cc; "
                          "while :; do g++ -O2 -c r.cc; done"],
    "python": PYTHON,
    "sqlite": SQLITE,
    "node": ["node", "--perf-basic-prof", "-e",
             "for (;;) JSON.parse(JSON.stringify([...Array(99999).keys()].map(n => ({n}))))"],
}


def one_hour(seconds):
    """The lines that a host exports for it."""
    with Host() as host:
        host.start("--interval", "1m", events="auto", rate=4999)
        for name, command in SERVICES.items():
            host.spawn(*command, cgroup=f"{name}.service")
        time.sleep(seconds)
        (host.cgroup / "cgroup.kill").write_text("1")
        host.settle()
        for process in host.spawned:
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)
        Past(host, events="auto").live(2, 1)
        return host.ctl("export", "--format", "jsonl", "--closed").stdout.splitlines()


def host_day(name, rows, generator):
    now, boot = int(time.time()), str(uuid.UUID(int=generator.getrandbits(128)))
    for start in range(now - 23 * HOUR, now + 1, HOUR):
        bucket, load = start * 10**9 + generator.randrange(10**9), generator.uniform(1, 4)
        for row in rows:
            mean = row["samples"] * load
            samples = round(generator.gauss(mean, mean**0.5))
            # A hardware event's period is retuned, so its values are not round.
            period = row["value"] / row["samples"] * generator.uniform(0.9, 1.1)
            value = round(samples * period)
            parts = [part * value // row["value"] for part in row["cause_values"]]
            if samples > 0:
                yield json.dumps({**row, "host": name, "boot": boot, "bucket": str(bucket),
                                  "time": start, "samples": samples, "value": value,
                                  "cause_values": parts}) + "\n"


def cpu_seconds(cluster):
    stats = (Path(f"/proc/{shard.process.pid}/stat").read_text().rpartition(")")[2].split()
             for shard in cluster.shards)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / 100


def stored(cluster):
    """Rows and bytes, once merged."""
    parts = []
    for shard in cluster.shards:
        shard.client("-q", "OPTIMIZE TABLE cachemon.samples_local FINAL")
        parts += shard.select("SELECT rows, bytes_on_disk FROM system.parts "
                              "WHERE active AND table = 'samples_local'")
    return sum(part["rows"] for part in parts), sum(part["bytes_on_disk"] for part in parts)


def measure_fleet(rows, hosts):
    generator = random.Random(1)
    with clickhouse.Cluster() as cluster:
        for number in range(hosts):
            lines = list(host_day(f"host{number}.example", rows, generator))
            for hour in range(24):
                execute("curl", "-qsSf", "--noproxy", "*", "--data-binary", "@-",
                        f"{cluster.shards[0].url}/?insert_distributed_sync=1&query="
                        "INSERT+INTO+cachemon.samples+FORMAT+JSONEachRow",
                        input="".join(lines[len(lines) * hour // 24:len(lines) * (hour + 1) // 24]))
            if number == 0:
                count, size = stored(cluster)
                print(f"one host's day: {size / count:.1f} bytes a row on disk")
        count, size = stored(cluster)
        print(f"{hosts} hosts' day: {count} rows, {size / count:.1f} bytes a row on disk")
        print(f"inserting and merging: {count / cpu_seconds(cluster):.0f} rows a CPU-second")
        for query in "top_functions", "odd_hosts", "build_change", "waits_by_cause":
            before = cpu_seconds(cluster)
            for _ in range(3):
                cluster.ask(query)
            print(f"{query}: {3 * count / (cpu_seconds(cluster) - before):.0f} rows a CPU-second")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--hosts", type=int, default=30)
    options = parser.parse_args()
    lines = one_hour(options.seconds)
    rows = [json.loads(line) for line in lines]
    print(f"an hour: {len(rows)} rows, {sum(len(line) + 1 for line in lines)} bytes of JSON")
    for event in sorted({row["event"] for row in rows}):
        own = [row for row in rows if row["event"] == event]
        samples = sum(row["samples"] for row in own)
        folded = sum(row["samples"] for row in own if row["other"])
        print(f"  {event}: {len(own)} rows, {samples} samples, {folded / samples:.1%} folded")
    measure_fleet(rows, options.hosts)


if __name__ == "__main__":
    main()
