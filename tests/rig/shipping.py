"""Hours of history on a real daemon, and the real shipper to send them to a ClickHouse."""
import contextlib
import json
import os
import signal
import sqlite3
import subprocess

import clickhouse
from past import Past
from programs import BUILD, execute
from protocol import SOURCE

SHIPPER = SOURCE / "systemd/cachemon-ship"
EVENTS = "cpu-clock,page-faults/period=1/"
ODD_NAME = b"odd');--\"\\\t\n\033[2J\303"
PARTS = range(30)
APP = ("".join(f"NAMED void part{i}(void) {{ burn(5); }}\n" for i in PARTS)
       + "NAMED void serve(void) { burn(100); } NAMED void odd(void) { burn(30); }\n"
       + "int main(void) { serve(); odd();" + "".join(f"part{i}();" for i in PARTS) + "}")


def sample_an_hour(host):
    """An hour holds two processes of web.service, and one with no symbols in batch.service."""
    host.start(events=EVENTS)
    app = host.compile("app", APP)
    execute("objcopy", "--redefine-sym", os.fsdecode(b"odd=" + ODD_NAME), app)
    host.run(app, cgroup="web.service/one")
    host.run(app, cgroup="web.service/two")
    host.run(host.burner("bare", 30, "-s", "-Wl,--build-id=none"), cgroup="batch.service")
    host.settle()
    host.run_totals = {event: host.query("symbol", event=event)["total"]["value"]
                       for event in ("cpu-clock", "page-faults")}
    return Past(host, events=EVENTS)


def hours_of(past, count):
    return {event: value * count for event, value in past.host.run_totals.items()}


def totals(cluster, where="1"):
    """As a user's own SQL on the first release's columns would ask."""
    return {row["event"]: row["total"] for row in cluster.select(
        f"SELECT event, sum(value) AS total FROM cachemon.samples FINAL WHERE {where} "
        "GROUP BY event")}


def closed(host, *words):
    path = host.dir / "closed.jsonl"
    result = host.report("export", "--format", "jsonl", "--closed", "-o", path, *words)
    return result, [json.loads(line) for line in path.read_text().splitlines()]


def become_another_machine(host, number):
    """Under a new name alone, the same history would be a host that was renamed."""
    with contextlib.closing(sqlite3.connect(host.database, timeout=40)) as db, db:
        db.execute("UPDATE boot SET boot_id = printf('%08x-%04x-0000-0000-000000000000', ?, id)",
                   [number])


def environment(host, cluster, path="", **settings):
    return {"PATH": f"{path}:{BUILD}:{os.defpath}".lstrip(":"), "CACHEMON_SOCKET": str(host.socket),
            "CLICKHOUSE_URL": cluster.url, "CLICKHOUSE_USER": clickhouse.USER,
            "CLICKHOUSE_PASSWORD": clickhouse.PASSWORD, **settings}


def ship(host, cluster, *words, shipper=SHIPPER, check=True, **settings):
    return execute(shipper, *words, env=environment(host, cluster, **settings), check=check,
                   start_new_session=True)


@contextlib.contextmanager
def following(host, cluster, state, **settings):
    """`cachemon-ship --follow`, as a sidecar is run. Its stderr is a pipe."""
    env = environment(host, cluster, STATE_DIRECTORY=str(state), **settings)
    with subprocess.Popen([SHIPPER, "--follow"], env=env, stdin=subprocess.DEVNULL, text=True,
                          stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
