"""The HTTP listener, read by Prometheus, promtool and pprof."""
import contextlib
import json
import os
import re
import socket
import subprocess
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest

from host import Host
from programs import complaint, execute, tool
from protocol import SOURCE
from reports import value_of
from scraping import fetch, free_port, scrape, serve
from waiting import PATIENCE, wait_for

PROFILE = "/debug/pprof/profile"
TOKEN = "0123456789abcdef"


def pprof(host, query):
    return execute(tool("go"), "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0",
                   f"http://127.0.0.1:{host.port}{PROFILE}?{query}", check=False,
                   env={"PATH": os.environ["PATH"], "HOME": str(host.dir)})


def test_the_rules_pass_their_tests():
    done = execute(tool("promtool"), "test", "rules", SOURCE / "schema/prometheus/rules_test.yml")
    assert "SUCCESS" in done.stdout


def test_a_fleet_wide_query_is_the_sum_of_the_daemons_answers(host):
    with Host() as second, Host() as third:
        fleet = [host, second, third]
        program = host.burner("work", 200)
        for count, member in enumerate(fleet, 1):
            serve(member, "--metrics-detail", "on", events="cpu-clock,page-faults/period=1/")
            for _ in range(count):
                member.run(program, cgroup="system.slice/web.service")
            member.run(program, cgroup="system.slice/db.service")
        config = host.dir / "prometheus.yml"
        config.write_text(json.dumps({
            "global": {"scrape_interval": "1s"},
            "rule_files": [str(SOURCE / "schema/prometheus/rules.yml")],
            "scrape_configs": [{"job_name": "cachemon", "static_configs": [
                {"targets": [f"127.0.0.1:{member.port}" for member in fleet]}]}]}))
        port = free_port()

        def ask(expression):
            with contextlib.suppress(OSError, ValueError):
                _, body = fetch(port, "/api/v1/query?query=" + urllib.parse.quote(expression))
                return sum(float(row["value"][1]) for row in json.loads(body)["data"]["result"])

        def own_answers(event, by, **members):
            return sum(value_of(member.query(by, event=event), **members) for member in fleet)

        with subprocess.Popen([tool("prometheus"), f"--config.file={config}",
                               f"--storage.tsdb.path={host.dir / 'tsdb'}",
                               f"--web.listen-address=127.0.0.1:{port}"]) as prometheus:
            try:
                for member in fleet:
                    member.settle()
                expected = {
                    "sum(up)": 3,
                    "sum(cachemon_host_cpu_seconds_total)": own_answers("cpu-clock", "comm") / 1e9,
                    'sum(cachemon_host_software_events_total{event="page-faults"})':
                        own_answers("page-faults", "comm"),
                    'sum(cachemon_service_cpu_seconds_total{service="web.service"})':
                        own_answers("cpu-clock", "cgroup", cgroup_name="web.service") / 1e9,
                    'sum(cachemon_symbol_cpu_seconds_total{symbol="work"})':
                        own_answers("cpu-clock", "symbol", symbol="work") / 1e9}
                for expression, value in expected.items():
                    assert value > 0, expression
                    wait_for(f"{expression} to be {value}", lambda: ask(expression),
                             lambda got: got == pytest.approx(value, rel=1e-9))
            finally:
                prometheus.kill()


def test_odd_names_pass_promtool_and_no_pid_is_given(host):
    program = host.burner("odd", 200)
    execute("objcopy", "--redefine-sym", os.fsdecode(b'odd=odd"\\\n\033\xc3'), program)
    serve(host, "--metrics-detail", "on", events="auto")
    host.run(program, cgroup='a"b\\c/run-4321.scope')
    host.run(program, cgroup='d"e\\f')
    host.settle()
    page = fetch(host.port, "/metrics")[1]
    execute(tool("promtool"), "check", "metrics", input=page, text=False)
    text = page.decode()
    assert 'service="run-*.scope",object="odd",symbol="odd\\"' in text and 'd\\"e' in text
    # The kernel has functions such as pid_task.
    without_kernel_names = re.sub(r'(object="\[kernel\]",symbol=)"[\w.]+"', r"\1", text)
    assert "\033" not in text and "pid" not in without_kernel_names and "4321.scope" not in text
    assert "cachemon_host_estimated_wait_seconds_total{" in text


def test_series_are_capped_and_never_run_backwards(host):
    functions = "".join(f"NAMED void f{n}(void) {{ burn(ms); keep = {n}; }}\n" for n in range(120))
    program = host.compile("many", "static volatile int keep, ms;\n" + functions + """
        static void (*const all[])(void) = { %s };
        int main(int argc, char **argv) {
            ms = atoi(argv[2]);
            for (int i = 0; i < 60; i++) all[atoi(argv[1]) + i]();
        }""" % ",".join(f"f{n}" for n in range(120)))
    serve(host, "--metrics-detail", "on")
    last, pages = {}, []
    for first, ms in (0, 3), (60, 12), (0, 32):
        host.run(program, first, ms)
        host.settle()
        page = scrape(host)
        assert not {name: value for name, value in page.items()
                    if "_total" in name and value < last.get(name, 0)}
        last.update(page)
        pages.append({name for name in page if name.startswith("cachemon_symbol_")})
    assert max(map(len, pages)) == 50
    assert pages[0] & pages[2] - pages[1], "no symbol left the top and came back"


def test_by_default_no_symbol_or_profile_is_given(host):
    serve(host)
    host.run(host.burner("secret", 100), cgroup="web.service")
    host.settle()
    page = scrape(host)
    assert page['cachemon_service_cpu_seconds_total{service="web.service",event="cpu-clock"}'] > 0
    assert page['cachemon_samples_total{event="cpu-clock"}'] == \
        host.call("status")["events"][0]["samples"]
    assert page["cachemon_daemon_memory_bytes"] > 1e6 and page["cachemon_store_up"] == 1
    assert "secret" not in str(page)
    status, why = fetch(host.port, PROFILE)
    assert status == 403 and b"--metrics-detail on" in why
    listening = execute("ss", "-Hltn", f"sport = :{host.port}").stdout.split()
    assert listening[3::5] == [f"127.0.0.1:{host.port}"]


def test_pprof_reads_the_last_seconds_by_url(host):
    serve(host, "--metrics-detail", "on", "--interval", "1h")
    host.run(host.burner("early", 200))
    host.settle(after=3)
    expected = value_of(host.query("symbol"), symbol="early")
    for seconds in 60, 3600:
        assert re.search(rf"^ *{expected}ns .* early$", pprof(host, f"seconds={seconds}").stdout,
                         re.M)
    recent = pprof(host, "seconds=2&event=cpu-clock")
    assert "early" not in recent.stdout and re.search(r"Duration: [123]", recent.stdout)
    assert "the daemon has no event 'nope'" in pprof(host, "seconds=1&event=nope").stderr


def test_a_token_guards_every_path(host):
    (host.dir / "token").write_text(f"\ufeff{TOKEN}\r\n")
    (host.dir / "token").chmod(0o600)
    serve(host, "--metrics-detail", "on", "--metrics-token-file", host.dir / "token")
    for path in "/metrics", PROFILE:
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
