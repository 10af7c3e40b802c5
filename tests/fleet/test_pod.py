"""The chart's pod, on the image's own files, beside a workload in a container of its own."""
import contextlib
import ctypes
import functools
import http.server
import json
import os
import re
import signal
import ssl
import threading
import time

import pytest

from chart import containers_of, kubernetes_tool, pod_spec
from clickhouse import PASSWORD, USER, Cluster
from pods import Node
from products import image
from programs import execute, tool
from reports import rows_of, samples_of
from runc_pod import NODE_NAME, Pod, fetch
from screen import Screen
from waiting import wait_for

CLONE_NEWNET = 0x40000000
SETTINGS = {"interval": "1s", "rate": 499, "max-cpu": 100, "events": "cpu-clock,mem-wait"}
TOKEN = "0123456789abcdef0123"
WORKLOAD = """
#include <sys/random.h>
NAMED void take_orders(void) { burn(20); }
int main(void)
{
    static char noise[1 << 20];
    for (;;) {
        take_orders();
        getrandom(noise, sizeof(noise), 0); /* some time in the kernel */
    }
}
"""
ENTER_ROOT = """
    mount -t tmpfs layers "$0" && cd "$0" && mkdir upper work root
    mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root
    cd root && mkdir old proc && mount -t proc proc proc && pivot_root . old
    exec /app/enter
"""
# Its program is private and deleted, so only its mapping leads to the file.
ENTER = """
#include <fcntl.h>
int main(int argc, char **argv)
{
    int program = open("/app/server", O_RDONLY | O_CLOEXEC);
    if (unlink("/app/server") || setgid(4321) || setuid(4321))
        return 1;
    return fexecve(program, argv, argv + argc);
}
"""


@pytest.fixture(autouse=True)
def pod_network(host):
    """The test and all that it starts share a network that has only a loopback."""
    libc = ctypes.CDLL(None)
    kubernetes_tool("helm"), image()  # these may download
    with open("/proc/thread-self/ns/net") as outer:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("cannot make a network namespace")
        try:
            execute(tool("ip"), "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(outer.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def checkout(host):
    """Starts the pod shop/checkout-..., which has an overlay for its root and a user of its own."""
    node = Node(host)
    node.logs = Pod.node_path(host, "/var/log/containers")
    container = node.container("shop", "checkout-7d9c6b5f4-x2k8p", "web")
    for folder in "image/app", "layers":
        (host.dir / folder).mkdir(parents=True)
    host.compile("server", WORKLOAD, "-static").rename(host.dir / "image/app/server")
    os.chown(host.dir / "image/app/server", 4321, 4321)
    os.chmod(host.dir / "image/app/server", 0o700)
    host.compile("enter", ENTER, "-static").rename(host.dir / "image/app/enter")
    return lambda: host.spawn("unshare", "--mount", "--pid", "--fork", "sh", "-ec", ENTER_ROOT,
                              host.dir / "layers", host.dir / "image", cgroup=container.cgroup)


def spec_with(settings=(), **values):
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) > 2:
        values["extraCapabilities"] = ["SYS_ADMIN"]
    return pod_spec(settings={**SETTINGS, **dict(settings)}, **values)


def spec_without(capability):
    spec = spec_with()
    added = containers_of(spec)["cachemond"]["securityContext"]["capabilities"]["add"]
    if "SYS_ADMIN" in added:
        pytest.skip("this kernel needs SYS_ADMIN, which stands in for others")
    added.remove(capability)
    return spec


@contextlib.contextmanager
def started(host, spec, **options):
    with Pod(host, spec, **options) as pod:
        assert pod.start()
        yield pod


def sampled(pod, by):
    """A report, once the workload has run for a while and its files have been read."""
    def query():
        return pod.report("query", "--event", "cpu-clock", "--by", by, "--limit", "0")

    wait_for("samples", query, lambda report: report["total"]["samples"] > 400)
    moment = time.time()
    wait_for("names", lambda: pod.report("status"),
             lambda now: (now["sampled_until"] or 0) > moment and not now["names"]["being_read"])
    return query()


def problems(pod):
    return {(each["kind"], each["subject"]) for each in pod.report("status")["problems"]}


def named_in_kernel(report):
    return [row["symbol"] for row in rows_of(report, object="[kernel]") if row["symbol"]]


def test_it_names_a_pod_and_its_function_and_the_history_outlasts_both(host, checkout):
    named = {"namespace": "shop", "pod": "checkout-7d9c6b5f4-x2k8p", "container": "web",
             "workload": "shop/checkout", "symbol": "take_orders"}
    with started(host, spec_with()) as pod:
        checkout()
        report = sampled(pod, "pod,workload,symbol")
        assert samples_of(report, **named) > report["total"]["samples"] / 2
        assert named_in_kernel(report) and problems(pod) == set()
        assert pod.probe("cachemond", "livenessProbe") == 200
        assert pod.probe("cachemond", "readinessProbe") == 200
        assert 'workload="shop/checkout"' in fetch(9464, "/metrics")[1]
        assert "workload.h" in pod.exec("cachectl", "annotate", "take_orders", "-e", "cpu-clock")
        assert "take_orders" in pod.exec("cachectl", "export", "--format", "flamegraph", "-e",
                                         "cpu-clock")
        assert pod.stop() == {"cachemond": 0}

    (host.cgroup / "cgroup.kill").write_text("1")
    next(Pod.node_path(host, "/var/log/containers").iterdir()).unlink()
    with started(host, spec_with()) as pod:
        assert samples_of(sampled(pod, "pod,workload,symbol"), **named) >= \
            samples_of(report, **named)


def test_top_draws_in_a_terminal(host, checkout):
    with started(host, spec_with(settings={"events": "cpu-clock"})) as pod, Screen() as screen:
        checkout()
        screen.open(*pod.runc, "exec", "--tty", "--env", "TERM=xterm", "cachemond",
                    "cachectl", "top")
        screen.expect("COMMAND\n.*[▁-█]")
        screen.press("Enter")
        screen.expect("take_orders")
        screen.press("q")
        screen.expect("exit status 0")


def test_the_token_guards_the_metrics_but_not_the_probes(host, checkout):
    spec = spec_with(metrics={"address": "[::]", "port": 9100, "tokenSecret": "scrape"})
    with started(host, spec, stored={"scrape": {"token": TOKEN}}) as pod:
        assert pod.probe("cachemond", "livenessProbe") == 200
        assert [fetch(9100, "/metrics", token)[0] for token in (None, TOKEN)] == [401, 200]


def test_the_liveness_probe_fails_while_a_process_is_stalled(host, checkout):
    with started(host, spec_with()) as pod:
        collector = json.loads(execute(*pod.runc, "state", "cachemond").stdout)["pid"]
        os.kill(collector, signal.SIGSTOP)
        wait_for("a failure", lambda: pod.probe("cachemond", "livenessProbe") == 503)
        os.kill(collector, signal.SIGCONT)
        wait_for("a recovery", lambda: pod.probe("cachemond", "livenessProbe") == 200)


NEEDED_TO_START = ["BPF", "PERFMON", "SETUID", "SETGID", "CHOWN"]
NEEDED_FOR_NAMES = ["SYS_PTRACE", "CHECKPOINT_RESTORE", "DAC_READ_SEARCH"]


def test_each_capability_is_tried_below():
    assert set(containers_of(pod_spec())["cachemond"]["securityContext"]["capabilities"]["add"]) \
        == {*NEEDED_TO_START, *NEEDED_FOR_NAMES, "SYSLOG", "KILL"}


@pytest.mark.parametrize("capability", NEEDED_TO_START)
def test_without_one_it_does_not_start(host, checkout, capability):
    with Pod(host, spec_without(capability)) as pod:
        assert not pod.start() and f"give the daemon CAP_{capability}" in pod.log()


@pytest.mark.parametrize("capability", NEEDED_FOR_NAMES)
def test_without_one_a_containers_code_has_no_name(host, checkout, capability):
    with started(host, spec_without(capability)) as pod:
        checkout()
        assert samples_of(sampled(pod, "symbol"), symbol="take_orders") == 0
        assert problems(pod) == {("missing_capability", f"CAP_{capability}")}


def test_without_dac_read_search_a_second_pod_does_not_start(host, checkout):
    with started(host, spec_with()) as pod:
        pod.stop()
    with Pod(host, spec_without("DAC_READ_SEARCH")) as pod:
        assert not pod.start() and "give the daemon CAP_DAC_READ_SEARCH" in pod.log()


def test_without_syslog_the_kernel_has_no_names(host, checkout):
    with started(host, spec_without("SYSLOG")) as pod:
        if int(pod.exec("sed", "-n", "/ _stext$/{p;q}", "/proc/kallsyms")[:16], 16):
            pytest.skip("this kernel shows its addresses to everyone")
        checkout()
        report = sampled(pod, "symbol")
        assert samples_of(report, object="[kernel]") and not named_in_kernel(report)
        assert problems(pod) == {("missing_capability", "CAP_SYSLOG")}


def test_without_kill_it_has_a_problem(host, checkout):
    with started(host, spec_without("KILL")) as pod:
        assert wait_for("a problem", lambda: problems(pod)) == {("missing_capability", "CAP_KILL")}


def test_without_the_hosts_pids_it_says_that_it_is_blind(host, checkout):
    with started(host, {**spec_with(), "hostPID": False}) as pod:
        assert wait_for("a problem", lambda: problems(pod)) == {("host_hidden", None)}
        assert "hostPID: true" in pod.log()


def test_a_default_seccomp_profile_needs_only_two_more_calls(host, checkout):
    spec = spec_with(securityContext={"seccompProfile": {"type": "RuntimeDefault"}})
    if "SYS_ADMIN" not in str(spec):
        with Pod(host, spec) as pod:
            assert not pod.start() and "seccomp" in pod.log()
    with started(host, spec, seccomp_also_allows=["bpf", "perf_event_open"]) as pod:
        checkout()
        assert samples_of(sampled(pod, "symbol"), symbol="take_orders") > 200
        assert problems(pod) == set()


def test_the_last_samples_reach_clickhouse_under_the_nodes_name_once(host, checkout):
    with Cluster() as clickhouse:
        spec = spec_with(clickhouse={"url": clickhouse.url, "user": USER, "passwordSecret": "ch"})
        for _ in "the first pod", "its replacement":
            with started(host, spec, stored={"ch": {"password": PASSWORD}}) as pod:
                wait_for("the first run", lambda: "next run" in pod.log("ship"))
                if not host.spawned:
                    checkout()
                    sampled(pod, "symbol")
                    (host.cgroup / "cgroup.kill").write_text("1")
                taken = samples_of(sampled(pod, "symbol"), symbol="take_orders")
                assert pod.stop() == {"ship-setup": 0, "cachemond": 0, "ship": 0}
                assert not re.search("not found|denied|Read-only", pod.log("ship"))
            assert clickhouse.select("""
                SELECT host, workload, sum(samples) AS samples FROM cachemon.samples
                WHERE symbol = 'take_orders' AND event = 'cpu-clock' GROUP BY host, workload
            """) == [{"host": NODE_NAME, "workload": "shop/checkout", "samples": taken}]


@contextlib.contextmanager
def private_https(folder):
    """Yields its URL, its certificate and a list of what was posted to it."""
    posted = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    execute(tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
            "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "crt", cwd=folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "crt", folder / "key")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}", (folder / "crt").read_text(), posted
        server.shutdown()


def test_the_shipper_trusts_a_private_authority_only_when_given_it(host, checkout):
    with private_https(host.dir) as (url, certificate, posted):
        with started(host, spec_with(clickhouse={"url": url})) as pod:
            checkout()
            sampled(pod, "symbol")
            assert pod.stop()["ship"] == 1 and "certificate problem" in pod.log("ship")
            assert posted == []
        with started(host, spec_with(clickhouse={"url": url, "caConfigMap": "ca"}),
                     stored={"ca": {"ca.crt": certificate}}):
            wait_for("the rows", lambda: b'"take_orders"' in b"".join(posted))


def test_debug_information_comes_from_debuginfod(host, checkout):
    program, served = host.dir / "image/app/server", host.dir / "served"
    build_id = re.search(r"Build ID: (\w+)", execute("readelf", "-n", program).stdout)[1]
    (served / "buildid" / build_id).mkdir(parents=True)
    execute("objcopy", "--only-keep-debug", program, served / "buildid" / build_id / "debuginfo")
    execute("strip", program)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"debuginfod": f"http://127.0.0.1:{server.server_port}"}
        with started(host, spec_with(settings)) as pod:
            checkout()
            wait_for("a name", lambda: samples_of(sampled(pod, "symbol"), symbol="take_orders"))
        server.shutdown()
