"""The metrics, read by Prometheus and promtool."""
import contextlib
import json
import os
import re
import subprocess
import urllib.parse

import pytest

from host import Host
from programs import execute, tool
from protocol import SOURCE
from reports import value_of
from scraping import fetch, free_port, scrape, serve
from waiting import wait_for

PROFILE = "/debug/pprof/profile"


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
