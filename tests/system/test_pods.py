"""Pods and workloads by name, from the kubelet's links."""
import shutil

import pytest

from faults import sql, stored_samples
from pods import LAYOUTS, Node
from reports import rows_of, samples_of, share_of
from waiting import wait_for

OLD, NEW = "checkout-7d9c6b5f4-x2k8p", "checkout-5b8f7c9d6-m4q7z"


def names(report):
    return {(row["namespace"], row["pod"], row["container"]) for row in report["rows"]}


def test_every_runtime_and_driver_and_names_that_outlast_the_node(host):
    node, work = Node(host), host.burner("work", 30)
    host.start(*node.options)
    for layout in LAYOUTS:
        host.run(work, cgroup=node.container("shop", f"{layout}-0", "web", layout).cgroup)
    host.run(work, cgroup="system.slice/cron.service")
    host.settle()
    expected = {("shop", f"{layout}-0", None if layout == "conmon" else "web")
                for layout in LAYOUTS} | {(None, None, None)}
    assert names(host.query("pod")) == expected
    for outer, pod in ("docker:ffffffffffff", "kind-0"), ("containerd.*", "mismatched-drivers-0"):
        assert names(host.query("pod", cgroup=outer)) == {("shop", pod, "web")}
    shutil.rmtree(node.logs)
    assert host.stop() == 0
    host.start(*node.options)
    assert names(host.query("pod")) == expected
    assert {row["workload"] for row in host.query("workload")["rows"]} == {
        "cron.service", *(f"shop/{layout}" for layout in LAYOUTS)}
    assert sql(host.database, "SELECT DISTINCT namespace, pod, container FROM samples "
                              "WHERE pod = 'kind-0'") == "shop|kind-0|web"


def test_filters_top_and_a_deploy(host, screen):
    node = Node(host)
    old, new, proxy, other = (node.container(*its) for its in (
        ("shop", OLD, "web"), ("shop", NEW, "web"), ("shop", NEW, "proxy"), ("test", OLD, "web")))
    host.start(*node.options)
    work = host.burner("work", 100)
    host.call("mark", name="before")
    host.run(work, cgroup=old.cgroup)
    host.call("mark", name="deploy")
    for container in new, proxy, other:
        host.run(work, cgroup=container.cgroup)
    host.settle()
    assert share_of(host.query("workload"), workload="shop/checkout") == pytest.approx(.75, abs=.1)
    for wanted, count in (OLD, 2), (f"shop/{NEW}", 2), (f"*/{NEW}/proxy", 1), ("checkout", 0):
        assert len(host.query("pod", pod=wanted)["rows"]) == count, wanted
    for wanted, count in ("shop/checkout", 3), ("checkout", 4), ("test/*", 1), ("shop", 0):
        assert len(host.query("pod", workload=wanted)["rows"]) == count, wanted
    assert "give NAME, NAMESPACE/NAME" in host.ctl("query", "--pod", "a/b/c/d", check=False).stderr

    change = host.report("diff", "--base", "before..deploy", "--target", "deploy..now",
                         "--by", "pod", "--pod", "shop/*/web")
    assert [bool(row["base_rate"] and row["target_rate"]) for row in change["rows"]] == [True]

    host.spawn(host.burner("relay", 60_000), cgroup=proxy.cgroup)
    host.spawn(host.burner("serve", 60_000), cgroup=new.cgroup)
    screen.open(*host.cachectl(), "top", "--by", "pod", columns=120)
    screen.expect(rf"shop +{NEW} +proxy")
    screen.press("/", "proxy", "Enter")
    screen.expect_no(r" web")
    screen.press("Enter")
    assert "serve" not in screen.expect(r"\d+ +relay")


@pytest.mark.parametrize("interval", ["1s", "1h"], ids=["stored", "in memory"])
def test_a_link_that_comes_late_names_earlier_samples(host, interval):
    node = Node(host)
    job = node.container("shop", "report-29876543-x2k8p", "main", linked=False)
    host.start(*node.options, "--interval", interval)
    host.run(host.burner("work", 100), cgroup=job.cgroup)
    host.settle()
    early = host.query("workload")
    assert [row["workload"] for row in early["rows"]] == [f"cri-containerd:{job.id[:12]}"]
    if interval == "1s":
        wait_for("the bucket", lambda: stored_samples(host, "1") == samples_of(early))
    job.make_link()
    late = host.query_until(lambda report: rows_of(report, workload="shop/report"), "workload")
    assert samples_of(late, workload="shop/report") == samples_of(early)
    assert host.stop() == 0
    assert stored_samples(host, "container = 'main'") == samples_of(early)


def test_pods_with_no_links_are_a_problem_that_reports_mention(host):
    node = Node(host)
    web = node.container("shop", OLD, "web", linked=False)
    host.start(*node.options)
    host.run(host.burner("work", 50), cgroup=web.cgroup)
    message = wait_for("the problem", host.problems)["unnamed_pods", None]
    assert f"{node.logs}: No such file" in message
    assert message in host.query("pod")["notes"]
    assert message not in host.query("symbol")["notes"]
    web.make_link()
    wait_for("its end", lambda: not host.problems())
