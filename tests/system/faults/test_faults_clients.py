"""No client can hold up sampling, storing or another user."""
import contextlib
import json
import resource

import pytest

from faults import EVERY_FAULT, descriptors, private_megabytes, stored_samples, toucher
from programs import SANITIZED
from protocol import Refused
from reports import samples_of
from waiting import wait_for

QUERY = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "query",
                    "params": {"by": "address", "limit": 0}}).encode() + b"\n"


@pytest.fixture
def crowd():
    """Closes connections after the test, which may open more than the usual limit."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limits[1] < 4096:
        pytest.skip("the limit on open files is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    with contextlib.ExitStack() as stack:
        yield stack
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def flood(connection):
    """Sends requests until the daemon takes no more, and returns how many bytes it took."""
    sent = 0
    connection.socket.settimeout(0.5)
    with contextlib.suppress(TimeoutError):
        while sent < 64 << 20:
            sent += connection.socket.send(QUERY * 100)
    return sent


def test_a_client_that_never_reads_costs_little_and_delays_nobody(host):
    program = toucher(host)
    host.start(events=EVERY_FAULT)
    host.run(program, 100)
    host.settle()
    before = private_megabytes(host)
    with host.connect() as deaf:
        assert flood(deaf) < 2 << 20
        pid = host.run(program, 500)
        wait_for("storing",
                 lambda: stored_samples(host, f"pid = {pid} AND symbol = 'touch'") == 500)
        assert samples_of(host.query("symbol", pid=pid), symbol="touch") == 500
        assert SANITIZED or private_megabytes(host) < before + 8
        assert host.stop() == 0


def test_a_thousand_clients_at_once_are_all_answered(host, crowd):
    host.start()
    before = descriptors(host)
    clients = [crowd.enter_context(host.connect(uid=5000 + i % 10)) for i in range(1000)]
    for client in clients:
        client.socket.sendall(QUERY)
    assert all("result" in client.receive() for client in clients)
    crowd.close()
    # SQLite keeps a closed reader's descriptor for the next.
    wait_for("descriptors to be closed", lambda: descriptors(host), lambda now: now < before + 10)


def test_one_user_cannot_starve_the_rest(host, crowd):
    host.start()
    greedy = [crowd.enter_context(host.connect(uid=5000)) for _ in range(1000)]
    for client in greedy:
        with contextlib.suppress(ConnectionError):
            client.socket.sendall(QUERY * 100)
    assert "too many connections" in greedy[-1].receive()["error"]["message"]
    for uid in None, 5001:
        assert host.call("status", uid=uid)["events"]
    # The others did not wait for the greedy user's queue to empty.
    greedy[0].socket.setblocking(False)
    assert (greedy[0].lines.read() or b"").count(b"\n") < 50
    crowd.close()

    def is_let_in():
        with contextlib.suppress(Refused, ConnectionError):
            return host.call("status", uid=5000)

    wait_for("the user to be let in again", is_let_in)
