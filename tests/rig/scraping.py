"""A daemon with --metrics, and what it serves."""
import contextlib
import http.client
import socket

from waiting import PATIENCE


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def serve(host, *options, **more):
    host.port = free_port()
    host.start("--metrics", host.port, *options, **more)


def fetch(port, path, method="GET", **options):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE)) as link:
        link.request(method, path, **options)
        reply = link.getresponse()
        return reply.status, reply.read()


def scrape(host):
    status, page = fetch(host.port, "/metrics")
    assert status == 200
    rows = [line.rpartition(" ") for line in page.decode().splitlines() if line[0] != "#"]
    assert len({name for name, _, _ in rows}) == len(rows), "a series is there twice"
    return {name: float(value) for name, _, value in rows}
