"""Writes fixtures/format-N.db for the format that is built. Run it as root after a migration."""
import json
import shutil
import subprocess
from pathlib import Path

from faults import Clock, sql
from host import Host

FIXTURES = Path(__file__).with_name("fixtures")
BEGAN = 1767225600
DAY = 86400
USER = 4242

# For each byte of input, it takes exactly 100 page faults in touch(), and then answers.
PROGRAM = """
static char *page;
NAMED void touch(volatile char *at) { *at = 1; }
NAMED void outer(int count)
{
    for (; count--; madvise(page, 4096, MADV_DONTNEED))
        touch(page);
}
int main(void)
{
    char byte;

    page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    while (read(0, &byte, 1) == 1 && (outer(byte == '+' ? 100 : 0), write(1, &byte, 1) == 1))
        continue;
}
"""
EVENT = "page-faults/period=1/"


def write(host):
    clock = Clock(host)
    clock.step(BEGAN - int(clock.now()))
    program = host.spawn(host.compile("fixture", PROGRAM, "-static"), uid=USER, cgroup="app",
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def tell(byte):
        program.stdin.write(byte)
        assert program.stdout.read(1) == byte

    def work():
        tell(b"+")
        host.query_until(lambda report: report["total"]["samples"] == 100 and
                         not any(row["truncated"] for row in report["rows"]),
                         "stack", symbol="touch", since=f"@{int(clock.now()) - 1800}")

    tell(b" ")
    host.start(events=EVENT, env=clock.environment)
    tell(b"+")
    host.query_until(lambda report: report["total"]["samples"] == 100, "symbol", symbol="touch")
    for day in range(3):
        clock.step(DAY)
        host.call("mark", name=f"day{day}")
        work()
        host.call("mark", name=f"night{day}")
    with host.connect() as connection:
        request = {"jsonrpc": "2.0", "id": 1, "method": "record",
                   "params": {"pid": program.pid, "name": "closer", "event": EVENT, "for": 600,
                              "rate": 1}}
        connection.socket.sendall(json.dumps(request).encode() + b"\n")
        assert b"record_progress" in connection.lines.readline()
        tell(b"+")
        host.call("record_stop", name="closer")
        assert "result" in connection.receive()
    assert host.stop() == 0
    version = sql(host.database, "PRAGMA user_version")
    shutil.copyfile(host.database, FIXTURES / f"format-{version}.db")


if __name__ == "__main__":
    with Host() as made:
        write(made)
