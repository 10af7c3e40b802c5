"""Every query of the Grafana dashboard, on a real Prometheus that scrapes a real daemon.

Two made-up hosts beside it have hardware counters, faults and no mem-wait. Each panel must equal
arithmetic that is done here on the single series, however the scraper labels its targets.
"""
import collections
import http.server
import json
import math
import re
import threading
import time
import urllib.parse

import pytest

from pods import Node
from prometheus import Prometheus
from protocol import SOURCE
from scraping import serve
from waiting import wait_for

DASHBOARD = json.loads((SOURCE / "schema/grafana/dashboard.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}

OPERATORS = {"namespace": "monitoring", "pod": "cachemon-x7k2p", "container": "cachemon",
             "service": "cachemon"}
JOBS = {"plain": ({}, False), "operator": (OPERATORS, False), "honoring": (OPERATORS, True)}
# The first waits for memory, and the others only spin.
CONTAINERS = [("web-7d9c6b5f4-x2k8p", "app"), ("web-7d9c6b5f4-x2k8p", "proxy"),
              ("web-7d9c6b5f4-q9z7w", "app")]
UNIT = r"night\x2djob.service"

PROGRAM = """
NAMED void **chase(void **at) { for (int i = 0; i < 20000; i++) at = (void **)*at; return at; }
NAMED void spin(void) { burn(5); }
int main(int argc, char **argv)
{
    long lines = 1 << 21;
    void **at = mmap(0, lines * 64, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    while (argc > 1)
        spin(), usleep(40000);
    for (long i = 0; i < lines; i++)
        at[i * 8] = at + (i * 1664525 + 1013904223) % lines * 8;
    for (;;)
        at = chase(at), spin(), usleep(5000);
}
"""


def made_up_page(native, misses, seconds):
    """shop/web has `misses` for each thousand instructions, and shop/cart has one."""
    cpu, event = 'event="cpu-clock"', f'event="llc-miss",native="{native}"'
    web, cart = 'workload="shop/web"', 'workload="shop/cart"'
    rates = {
        f"host_cpu_seconds_total{{{cpu}}}": 8,
        f"host_hardware_events_total{{{event}}}": misses + 2,
        f"workload_cpu_seconds_total{{{web},{cpu}}}": 5,
        f"workload_cpu_seconds_total{{{cart},{cpu}}}": 3,
        f"workload_hardware_events_total{{{web},{event}}}": misses,
        f"workload_hardware_events_total{{{cart},{event}}}": 2,
        f'workload_hardware_events_total{{{web},event="l1i-miss",native="L1I"}}': 70,
        f"workload_instructions_total{{{web}}}": 1000,
        f"workload_instructions_total{{{cart}}}": 2000,
        f'workload_symbol_cpu_seconds_total{{{web},object="app",symbol="chase",{cpu}}}': 4,
        f'workload_symbol_hardware_events_total{{{web},object="app",symbol="chase",{event}}}': 3,
        f'workload_symbol_hardware_events_total{{{cart},object="app",symbol="add",{event}}}': 2,
        f"samples_total{{{cpu}}}": 90, 'losses_total{cause="backlog"}': 10,
        f"covered_seconds_total{{{cpu}}}": 0.25}
    gauges = {'build_info{version="1"}': 1, "store_up": 0, "paused": 1,
              'event_up{event="llc-miss"}': 1, 'event_up{event="hitm"}': 0,
              'problems{kind="stalled"}': 2, 'problems{kind="host_hidden"}': 0,
              "sampling_cpu_ratio": 0.5, "daemon_memory_bytes": 1000}
    series = {name: rate * seconds for name, rate in rates.items()} | gauges
    return "".join(f"cachemon_{name} {value}\n" for name, value in series.items())


class MadeUpHosts(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        pages = {"/zen": made_up_page("L3", 6, time.monotonic()),
                 "/arm": made_up_page("LL", 4, time.monotonic()),
                 "/gone": self.server.has_third and 'cachemon_build_info{version="1"} 1\n'}
        page = pages.get(self.path)
        self.send_response(200 if page else 503)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write((page or "").encode())

    def log_message(self, *_):
        pass


def scrape_config(job, daemon_port, other_port):
    labels, honors = JOBS[job]
    targets = [(daemon_port, "real", "/metrics")]
    targets += [(other_port, name, f"/{name}") for name in ("zen", "arm", "gone", "stranger")]
    return {"job_name": job, "honor_labels": honors, "static_configs": [
        {"targets": [f"127.0.0.1:{port}"],
         "labels": {**labels, "instance": name, "__metrics_path__": path}}
        for port, name, path in targets]}


def run_pods(host, cgroups, prometheus):
    """Until each series that the tests look for has grown between two scrapes."""
    program = host.compile("app", PROGRAM)
    host.spawn(program, cgroup=cgroups[0])
    for cgroup in *cgroups[1:], UNIT:
        host.spawn(program, "spin", cgroup=cgroup)
    for series, count in (("pod_cpu_seconds_total{", 3),
                          ('workload_symbol_cpu_seconds_total{symbol="spin",', 2),
                          ('workload_symbol_estimated_wait_seconds_total{symbol="chase",', 1)):
        wait_for(f"{series} to grow", lambda: prometheus.sum(
            f'count(rate(cachemon_{series}instance="real"}}[5m]) > 0)') == count * len(JOBS))
    for process in host.spawned:
        process.kill()


def whole_round(prometheus):
    """A moment up to which every scrape is stored, unless one had timed out then."""
    moment = round(time.time(), 3)
    wait_for("later scrapes", lambda: prometheus.sum("min(timestamp(up))") > moment)
    answering = {(labels["job"], labels["instance"])
                 for labels, up in prometheus.query("up", time=moment) if up}
    return answering == {(job, host) for job in JOBS for host in ("real", "zen", "arm")} and moment


@pytest.fixture(scope="module")
def prometheus(shared_host):
    host, node = shared_host, Node(shared_host)
    # Linked before the daemon starts, so that no sample comes before its pod's name.
    cgroups = [node.container("shop", pod, name).cgroup for pod, name in CONTAINERS]
    serve(host, *node.options, "--metrics-detail", "on", events="cpu-clock,mem-wait")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), MadeUpHosts) as others, Prometheus(
            host.dir, *(scrape_config(job, host.port, others.server_port) for job in JOBS)) as made:
        others.has_third = True
        threading.Thread(target=others.serve_forever, args=[0.05], daemon=True).start()
        try:
            run_pods(host, cgroups, made)
            wait_for("every host", lambda: made.sum("up") == 4 * len(JOBS))
            others.has_third = False
            made.moment = wait_for("a whole round of scrapes", lambda: whole_round(made))
            yield made
        finally:
            others.shutdown()


class View:
    """The dashboard, with its variables set."""

    def __init__(self, prometheus, job, **chosen):
        self.prometheus, self.job = prometheus, job
        self.chosen = {"job": job, "instance": VARIABLES["instance"]["allValue"],
                       "workload": "shop/web", "symbol": "chase", "event": "llc-miss",
                       "__rate_interval": "5m", "__range": "300s", **chosen}

    def expand(self, query):
        """Grafana doubles the backslashes in a value."""
        return re.sub(r"\$([a-z_]+)", lambda name: self.chosen[name[1]].replace("\\", "\\\\"),
                      query)

    def ask(self, query):
        return self.prometheus.query(self.expand(query), time=self.prometheus.moment)

    def options(self, name):
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)",
                                       VARIABLES[name]["query"]).groups()
        return set(self.prometheus.api(f"label/{label}/values",
                                       **{"match[]": self.expand(selector)}))

    def total(self, metric, *by, **where):
        """The sum of a gauge, or of a counter's rates, by the labels that the daemon gave."""
        query = f'cachemon_{metric}{{job="$job", instance=~"$instance"}}'
        sums = collections.defaultdict(float)
        for labels, value in self.ask(f"rate({query}[5m])" if metric.endswith("_total") else query):
            if self.job == "operator":
                labels |= {name: labels.get(f"exported_{name}") for name in OPERATORS}
            if where.items() <= labels.items():
                sums[frozenset((name, labels[name]) for name in by)] += value
        return dict(sums)

    def cpu(self, scope, *by, **where):
        return self.total(f"{scope}_cpu_seconds_total", *by, **where)

    def wait(self, scope, *by, **where):
        return self.total(f"{scope}_estimated_wait_seconds_total", *by, **where)

    def columns(self, scope, *by, **where):
        """CPUs, wait and waiting part. Only the real host has mem-wait."""
        wait = self.wait(scope, *by, **where)
        measured = self.cpu(scope, *by, **where, instance="real")
        # A function with no series of waits may have waited, but not been among the hottest.
        return [self.cpu(scope, *by, **where), wait,
                {row: wait.get(row, 0) / cpu for row, cpu in measured.items()
                 if cpu and (row in wait or scope != "workload_symbol")}]


def row(**labels):
    return frozenset(labels.items())


def expected_panels(view):
    web = {"workload": "shop/web"}
    chase = {**web, "symbol": "chase"}
    web_cpu = view.cpu("workload", **web, instance="real")[row()]
    lost, kept = (view.total(f"{name}_total", "instance") for name in ("losses", "samples"))
    problems = view.total("problems", "instance")
    covered = view.total("covered_seconds_total", "instance", "event")
    return {
        "Hosts": [{row(): 3}],
        "Busy CPUs": [view.cpu("host")],
        "Waiting part (estimate)": view.columns("host")[2:],
        "Hosts with a problem": [{row(): sum(count > 0 for count in problems.values())}],
        "CPUs waiting, by cause (estimate)": [view.wait("host_cause", "cause")],
        "CPUs waiting, by workload (estimate)": [view.wait("workload", "workload")],
        "Workloads": view.columns("workload", "workload"),
        "The workload's CPUs": view.columns("workload", **web)[:2],
        "Waiting part, by cause (estimate)": [
            {cause: wait / web_cpu
             for cause, wait in view.wait("workload_cause", "cause", **web).items()}],
        "Pods": view.columns("pod", "pod", "container", "instance", **web),
        "Functions": view.columns("workload_symbol", "object", "symbol", **web),
        "The function's CPUs": view.columns("workload_symbol", "object", **chase)[:2],
        "The function's hosts": view.columns("workload_symbol", "instance", **chase),
        "Events by workload": [
            view.total("workload_hardware_events_total", "workload", "native", event="llc-miss"),
            {row(**web, native="L3"): 6, row(workload="shop/cart", native="L3"): 1,
             row(**web, native="LL"): 4, row(workload="shop/cart", native="LL"): 1}],
        "The workload's events per thousand instructions": [
            {row(native="L3"): 6, row(native="LL"): 4}],
        "Events by function": [view.total("workload_symbol_hardware_events_total", "object",
                                          "symbol", "native", **web)],
        "Not answering": [{row(): 1}],
        "Not storing": [{row(): 2}],
        "Events down": [{row(): 2}],
        "Paused": [{row(): 2}],
        "Problems": [{problem: count for problem, count
                      in view.total("problems", "instance", "kind").items() if count}],
        "Samples lost": [{host: lost[host] / (lost[host] + kept[host]) for host in lost}],
        "Time covered": [{row(event=event): min(share for labels, share in covered.items()
                                                if ("event", event) in labels)
                          for event in ("cpu-clock", "mem-wait")}],
        "Cost in CPU": [view.total("sampling_cpu_ratio", "instance")],
        "Cost in memory": [view.total("daemon_memory_bytes", "instance")]}


def shown(view, title):
    (panel,) = (panel for panel in PANELS if panel["title"] == title)
    return [{row(**labels): value for labels, value in view.ask(target["expr"])}
            for target in panel["targets"]]


@pytest.mark.parametrize("job", JOBS)
def test_each_panel_shows_the_right_values(prometheus, job):
    view = View(prometheus, job)
    expected = expected_panels(view)
    assert list(expected) == [panel["title"] for panel in PANELS]
    for title, columns in expected.items():
        assert all(column and all(map(math.isfinite, column.values())) for column in columns), title
        assert shown(view, title) == [pytest.approx(column) for column in columns], title


@pytest.mark.parametrize("job", JOBS)
def test_the_largest_wait_leads_to_the_pod_and_the_function_that_cause_it(prometheus, job):
    def largest(column):
        return dict(max(column, key=column.get))

    view = View(prometheus, job, **largest(shown(View(prometheus, job), "Workloads")[1]))
    cpu, wait, _ = shown(view, "Pods")
    assert set(cpu) == {row(pod=pod, container=name, instance="real") for pod, name in CONTAINERS}
    assert largest(wait) == {"pod": CONTAINERS[0][0], "container": "app", "instance": "real"}
    assert largest(shown(view, "Functions")[1]) == {"object": "app", "symbol": "chase"}
    assert largest(shown(View(prometheus, job, workload=UNIT), "Functions")[0])["symbol"] == "spin"


def test_a_chosen_host_is_the_only_one_in_every_panel(prometheus):
    for panel in PANELS:
        assert not any(shown(View(prometheus, "plain", instance="nowhere"), panel["title"]))
    assert shown(View(prometheus, "plain", instance="arm"), "Not storing") == [{row(): 1}]


@pytest.mark.parametrize("job", JOBS)
def test_each_variable_offers_what_the_fleet_has(prometheus, job):
    view = View(prometheus, job)
    assert list(VARIABLES) == ["datasource", "job", "instance", "workload", "symbol", "event"]
    assert view.options("job") == set(JOBS)
    assert view.options("instance") == {"real", "zen", "arm", "gone"}
    assert view.options("workload") == {"shop/web", "shop/cart", UNIT}
    assert {"chase", "spin"} <= view.options("symbol") and "add" not in view.options("symbol")
    assert View(prometheus, job, workload="shop/cart").options("symbol") == {"add"}
    assert view.options("event") == {"llc-miss"}


def links_of(panel):
    """Each link's address, and the label whose value it passes on."""
    config = panel["fieldConfig"]
    for link in config["defaults"].get("links", []):
        yield link["url"], re.search(r"__field\.labels\.(\w+)", link["url"])[1]
    for override in config["overrides"]:
        for setting in override["properties"]:
            if setting["id"] == "links":
                yield setting["value"][0]["url"], override["matcher"]["options"]


def test_each_link_sets_a_variable_to_one_of_its_options(prometheus):
    view, followed = View(prometheus, "operator"), set()
    for panel in PANELS:
        for url, label in links_of(panel):
            ((name, value),) = urllib.parse.parse_qsl(urllib.parse.urlsplit(url).query)
            assert name == f"var-{label}" and value.endswith(":percentencode}")
            assert set(re.findall(r"\${(\w+):queryparam}", url)) <= VARIABLES.keys() - {label}
            assert {dict(labels)[label] for labels in shown(view, panel["title"])[0]} \
                <= view.options(label)
            followed.add(label)
    assert followed == {"workload", "symbol", "instance"}
