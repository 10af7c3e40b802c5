"""The HTTP listener of --metrics: who may ask, its bounds, and /healthz."""
import contextlib
import gzip
import os
import socket
from concurrent.futures import ThreadPoolExecutor

from faults import role_pid, stopped
from programs import complaint, execute
from scraping import fetch, free_port, scrape, serve
from waiting import PATIENCE, wait_for

PROFILE = "/debug/pprof/profile"
TOKEN = "0123456789abcdef"


def test_health_needs_no_token_and_fails_only_on_a_stall(host):
    def health():
        return fetch(host.port, "/healthz")

    (host.dir / "token").write_text(TOKEN)
    # With so short a watchdog, a role has stalled after three seconds.
    serve(host, "--metrics-token-file", host.dir / "token",
          env=os.environ | {"WATCHDOG_USEC": "6000000"})
    assert health() == (200, b"ok\n")
    for path in "/healthz/", "/healthz/../metrics", "/metrics?/healthz":
        assert fetch(host.port, path)[0] == 401
    assert fetch(host.port, "/profiles/cpu-clock",
                 headers={"Authorization": f"Bearer {TOKEN}"})[0] == 403
    host.ctl("pause", "1m")
    assert host.call("status")["paused_until"] and health() == (200, b"ok\n")
    with stopped(role_pid(host, "cachemond")):
        wait_for("the stall", health, lambda answer: answer == (503, b"stalled\n"))
    wait_for("the recovery", health, lambda answer: answer == (200, b"ok\n"))


def test_metrics_are_compressed_for_a_client_that_accepts_it(host):
    def page(encodings):
        return fetch(host.port, "/metrics", headers={"Accept-Encoding": encodings})[1]

    serve(host)
    for encodings in "gzip", "br, GZIP;q=0.5", "gzip ,deflate", "gzip; q=1.0":
        assert gzip.decompress(page(encodings)).startswith(b"# HELP"), encodings
    for encodings in "", "identity", "gzip;q=0", "gzip;q=0.00, br", "gzipped", "\xff":
        assert page(encodings).startswith(b"# HELP"), encodings


def test_a_token_guards_metrics_and_profiles(host):
    (host.dir / "token").write_text(f"\ufeff{TOKEN}\r\n")
    (host.dir / "token").chmod(0o600)
    serve(host, "--metrics-detail", "on", "--metrics-token-file", host.dir / "token")
    for path in "/metrics", PROFILE, "/profiles/cpu-clock":
        assert fetch(host.port, path)[0] == 401
        for wrong in "", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN * 2}", TOKEN:
            assert fetch(host.port, path, headers={"Authorization": wrong})[0] == 401
        assert fetch(host.port, path, headers={"Authorization": f"bearer {TOKEN}"})[0] == 200


def test_a_listener_that_cannot_be_set_up_says_why(host):
    def refusal(*options):
        return complaint(execute(*host.daemon_command(*options), check=False))

    (host.dir / "short").write_text("secret\n")
    assert "a port such as 9464" in refusal("--metrics", "example:80")
    assert "16 to 1024" in refusal("--metrics", free_port(),
                                   "--metrics-token-file", host.dir / "short")
    assert "No such file" in refusal("--metrics", free_port(),
                                     "--metrics-token-file", host.dir / "missing")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("--metrics", taken.getsockname()[1])


def test_the_listener_is_read_only_and_bounded(host):
    def status_of(request):
        with socket.create_connection(("127.0.0.1", host.port), PATIENCE) as link:
            link.sendall(request)
            return int(link.recv(64).split()[1])

    serve(host, "--metrics-detail", "on")
    assert fetch(host.port, "/metrics", "POST")[0] == 405
    assert fetch(host.port, "/metrics", "HEAD") == (200, b"")
    assert fetch(host.port, "/../cachemon.db")[0] == 404
    for query in "seconds=0", "seconds=3601", "seconds=1.5", "second=1", "%zz", "event=%00":
        assert fetch(host.port, f"{PROFILE}?{query}")[0] == 400, query
    assert status_of(b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 9000 + b"\r\n\r\n") in (400, 413)
    assert status_of(b"POST /metrics HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n") == 413
    assert status_of(b"\x16\x03\x01 junk\r\n\r\n") == 400

    with contextlib.ExitStack() as stack:
        idlers = [stack.enter_context(socket.create_connection(("127.0.0.1", host.port), PATIENCE))
                  for _ in range(300)]
        for idler in idlers[-40::2]:  # they ask again and again, and never read
            with contextlib.suppress(ConnectionError):
                idler.sendall(f"GET {PROFILE} HTTP/1.1\r\n\r\n".encode() * 500)
        assert scrape(host)
        assert all(idler.recv(1) == b"" for idler in idlers[:250])
    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(lambda _: fetch(host.port, PROFILE)[0], range(100))) <= {200, 503}
    wait_for("a profile", lambda: fetch(host.port, PROFILE)[0] == 200)
