"""The metrics, read by Prometheus and promtool."""
import os
import re

import pytest

from host import Host
from pods import Node
from programs import execute, tool
from prometheus import RULES, Prometheus
from reports import value_of
from scraping import fetch, scrape, serve
from waiting import wait_for

PROFILE = "/debug/pprof/profile"


@pytest.mark.parametrize("name", ["rules_test.yml", "workloads_test.yml"])
def test_the_rules_pass_their_tests(name):
    assert "SUCCESS" in execute(tool("promtool"), "test", "rules", RULES.with_name(name)).stdout


def test_a_fleet_wide_query_is_the_sum_of_the_daemons_answers(host):
    with Host() as second, Host() as third:
        fleet = [host, second, third]
        program = host.burner("work", 200)
        for count, member in enumerate(fleet, 1):
            serve(member, "--metrics-detail", "on", events="cpu-clock,page-faults/period=1/")
            for _ in range(count):
                member.run(program, cgroup="system.slice/web.service")
            member.run(program, cgroup="system.slice/db.service")
        targets = [f"127.0.0.1:{member.port}" for member in fleet]

        def own_answers(event, by, **members):
            return sum(value_of(member.query(by, event=event), **members) for member in fleet)

        with Prometheus(host.dir, {"job_name": "cachemon",
                                   "static_configs": [{"targets": targets}]}) as prometheus:
            for member in fleet:
                member.settle()
            web = own_answers("cpu-clock", "cgroup", cgroup_name="web.service") / 1e9
            work = own_answers("cpu-clock", "symbol", symbol="work") / 1e9
            expected = {
                "up": 3,
                "cachemon_host_cpu_seconds_total": own_answers("cpu-clock", "comm") / 1e9,
                'cachemon_host_software_events_total{event="page-faults"}':
                    own_answers("page-faults", "comm"),
                'cachemon_service_cpu_seconds_total{service="web.service"}': web,
                'cachemon_workload_cpu_seconds_total{workload="web.service"}': web,
                'cachemon_symbol_cpu_seconds_total{symbol="work"}': work,
                'cachemon_workload_symbol_cpu_seconds_total{symbol="work"}': work}
            for expression, value in expected.items():
                assert value > 0, expression
                wait_for(f"{expression} to be {value}", lambda: prometheus.sum(expression),
                         lambda got: got == pytest.approx(value, rel=1e-9))


def test_replicas_and_deploys_are_one_workload_and_no_label_has_an_address(host):
    node, program = Node(host), host.burner("secret", 30)
    pods = "web-7d9c6b5f4-x2k8p", "web-7d9c6b5f4-q9z7w", "web-5b8f7c6d9-m4n6v"
    containers = [node.container("shop", pod, "app") for pod in pods]
    serve(host, *node.options)
    for cgroup in (*(container.cgroup for container in containers),
                   node.container("shop", "nameless-0", "app", linked=False).cgroup,
                   "sshd@7-10.0.0.1:22-10.0.0.9:51234.service",
                   "sshd@8-10.0.0.1:22-10.0.0.9:51236.service", None):
        host.run(program, cgroup=cgroup)
    host.settle()
    page, report = scrape(host), host.query("cgroup")

    def series(scope):
        return {labels[1]: value for name, value in page.items() if (labels := re.fullmatch(
            rf'cachemon_{scope}_cpu_seconds_total{{(.*),event="cpu-clock"}}', name))}

    def seconds(part):
        return pytest.approx(sum(row["value"] for row in report["rows"]
                                 if re.search(part, row["cgroup"])) / 1e9)

    assert series("pod") == {
        f'workload="shop/web",namespace="shop",pod="{pod}",container="app"': seconds(container.id)
        for pod, container in zip(pods, containers)}
    workloads = series("workload")
    assert set(workloads) == {f'workload="{name}"' for name in (
        "shop/web", "[unnamed pod]", "sshd@.service", "[no unit]")}
    assert workloads['workload="shop/web"'] == seconds("|".join(each.id for each in containers))
    assert series("service")['service="sshd@*.service"'] == seconds("sshd@")
    assert "10.0.0." not in str(list(page)) and "secret" not in str(page)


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
