"""Profiles over HTTP: for `go tool pprof`, and by the rules of Pyroscope and Parca."""
import os
import re

import pytest

from faults import EVERY_FAULT
from pods import Node
from pprof_file import Profile
from profile_servers import LAG, MAX_DEPTH, MAX_RECORDS, ROOMY_RATE, scrape_profile, wanderer
from programs import execute, tool
from reports import value_of
from scraping import fetch, serve
from waiting import wait_for

PROFILE = "/debug/pprof/profile"
BUSY_SAMPLES = 50000  # what 35 busy CPUs give in 14 s


def pprof(host, path):
    return execute(tool("go"), "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0",
                   f"http://127.0.0.1:{host.port}{path}", check=False,
                   env={"PATH": os.environ["PATH"], "HOME": str(host.dir)})


@pytest.fixture(scope="module")
def node(shared_host):
    """Two replicas, odd names in a unit and outside, and a pod that is as busy as a large host."""
    host = shared_host
    pods = Node(host)
    early, odd, busy = host.burner("early", 100), host.burner("odd", 100), wanderer(host, 300, 20)
    execute("objcopy", "--redefine-sym", os.fsdecode(b"odd=odd\n\033\xc3"), odd)
    serve(host, "--metrics-detail", "on", "--interval", "1h", *pods.options,
          events=f"cpu-clock,mem-wait,{EVERY_FAULT}", rate=ROOMY_RATE)
    crawler = pods.container("jobs", "crawler-0", "main").cgroup

    def wander(faults, depth):
        host.run(busy, faults, depth, cgroup=crawler)
        host.settle()
        return host.query("stack", event="page-faults", symbol="hot")["rows"]

    wait_for("whole stacks", lambda: wander(200, 0), lambda rows: not rows[0]["truncated"])
    for pod in "checkout-7d9c6b5f4-x2k8p", "checkout-7d9c6b5f4-q9w7z":
        host.run(early, cgroup=pods.container("shop", pod, "web").cgroup)
    host.run(odd, cgroup=os.fsdecode(b"odd\xff.service"))
    host.run(odd)
    host.run(odd, cgroup=pods.container("shop", "lost-0", "web", linked=False).cgroup)
    # A slow daemon may lose some.
    wait_for("enough samples", lambda: wander(BUSY_SAMPLES, 4),
             lambda rows: rows[0]["samples"] > BUSY_SAMPLES / 11)
    host.settle(after=LAG)
    return host


def test_pprof_reads_the_last_seconds_by_url(node):
    recent = pprof(node, f"{PROFILE}?seconds=2&event=cpu-clock")
    assert "early" not in recent.stdout and re.search(r"Duration: [123]", recent.stdout)
    expected = value_of(node.query("symbol", event="cpu-clock"), symbol="early")
    for path in (f"{PROFILE}?event=cpu-clock&seconds=60", f"{PROFILE}?event=cpu-clock&seconds=3600",
                 "/profiles/cpu-clock?seconds=60"):
        assert re.search(rf"^ *{expected}ns .* early$", pprof(node, path).stdout, re.M)
    for path in f"{PROFILE}?seconds=1&event=nope", "/profiles/nope?seconds=1":
        assert "the daemon has no event 'nope'" in pprof(node, path).stderr


def test_the_export_has_pods_beside_its_other_labels(node):
    node.ctl("export", "--format", "pprof", "--event", "cpu-clock", "--symbol", "early",
             "-o", "out")
    profile = Profile((node.dir / "out").read_bytes())
    assert profile.types == [("samples", "count"), ("cpu-clock", "nanoseconds")]
    assert set(profile.by(lambda record: record.labels["pod"])) == \
        {"checkout-7d9c6b5f4-x2k8p", "checkout-7d9c6b5f4-q9w7z"}
    for record in profile.records:
        assert {"workload": "shop/checkout", "namespace": "shop", "container": "web",
                "comm": "early"}.items() < record.labels.items()
        assert {"pid", "service", "thread"} < set(record.labels)


def test_each_event_has_a_type_that_says_what_it_is(node):
    for event, kind in (("cpu-clock", ("cpu", "nanoseconds")),
                        ("mem%2Dwait", ("estimated_mem_wait", "nanoseconds"))):
        profile = scrape_profile(node, event)
        assert profile.types == [kind] == [profile.period_type]
    assert "estimate" in profile.comments[0]


def test_replicas_are_one_series_and_odd_names_are_text(node):
    profile = scrape_profile(node, "cpu-clock")
    symbols = node.query("symbol", event="cpu-clock")
    assert profile.total() == symbols["total"]["value"] and len(profile.comments) == 1
    values = profile.by(lambda record: (record.stack[0], *record.labels.items()))
    assert values["early", ("workload", "shop/checkout"), ("workload_namespace", "shop"),
                  ("workload_container", "web")] == value_of(symbols, symbol="early") > 0
    assert values[r"odd\x0a\x1b\xc3", ("workload", r"odd\xff.service")] > 0
    # As in the metrics: a process's name or a container's id would be series without end.
    assert set(profile.by(lambda record: record.labels["workload"])) == {
        "shop/checkout", "jobs/crawler", r"odd\xff.service", "[no unit]", "[unnamed pod]"}


def test_a_large_hosts_profile_is_folded_and_keeps_each_functions_total(node):
    profile = scrape_profile(node, "page-faults")
    assert profile.types == [("page_faults", "count")]
    symbols = node.query("symbol", event="page-faults")
    assert profile.total() == symbols["total"]["value"] > BUSY_SAMPLES
    assert len(profile.records) == MAX_RECORDS
    functions = profile.by(lambda record: record.stack[0])
    for row in symbols["rows"]:
        if (row["symbol"] or "").startswith(("step", "hot", "bottom")):
            assert functions[row["symbol"]] == row["value"]
    assert profile.by(lambda record: tuple(record.stack[:2]))["hot", "main"] >= BUSY_SAMPLES / 11
    lost = profile.by(lambda record: record.stack[-1])["[other]"] / profile.total()
    told = re.search(r"([\d.]+)% lost its callers", profile.comments[-1])
    assert 0.4 < lost < 0.9 and float(told[1]) == pytest.approx(lost * 100, abs=0.5)
    deepest = max((record.stack for record in profile.records), key=len)
    assert (len(deepest), deepest[0], deepest[-1]) == (MAX_DEPTH, "bottom", "[truncated]")


def test_a_scrapers_mistakes_are_explained(node):
    assert scrape_profile(node, "cpu-clock", "&".join(["seconds=1"] * 500)).duration < 3e9
    for path, why in (("/profiles/", b"end in an event"), ("/profiles/%00", b"end in an event"),
                      ("/profiles/cpu-clock?seconds=61", b"from 1 to 60"),
                      ("/profiles/cpu-clock?seconds=0", b"from 1 to 60"),
                      ("/profiles/cpu-clock?event=mem-wait", b"only parameter is seconds")):
        status, body = fetch(node.port, path)
        assert status == 400 and why in body, path
