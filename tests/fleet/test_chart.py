"""The chart before Helm and a real API server. test_pod.py runs what it describes."""
import json
from pathlib import Path

import pytest

from chart import CHART, containers_of, helm, pod_spec, yaml
from control_plane import ControlPlane
from programs import CACHEMOND, execute
from protocol import SOURCE
from waiting import wait_for

EVERYTHING = {
    "image": {"repository": "registry.example/cachemon", "tag": "1", "pullSecrets": ["pull"]},
    "settings": {"rate": 49, "metrics-detail": True},
    "metrics": {"address": "[::]", "port": 9000, "tokenSecret": "token"},
    "podMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "clickhouse": {"url": "https://clickhouse.example", "user": "shipper",
                   "passwordSecret": "password", "caConfigMap": "ca"},
    "extraCapabilities": ["SYS_ADMIN"],
    "priorityClassName": "system-node-critical",
    "podLabels": {"team": "1"}, "podAnnotations": {"note": "on"}, "maxUnavailable": 2,
}
NODES = {"worker": ("linux", []), "windows": ("windows", []),
         "tainted": ("linux", [{"key": "dedicated", "effect": "NoSchedule"}])}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as made:
        made.start()
        made.kubectl("create", "-f", Path(__file__).with_name("podmonitor_crd.yaml"))
        made.kubectl("wait", "--for=condition=Established", "crd", "--all")
        for name, (system, taints) in NODES.items():
            made.kubectl("create", "-f", "-", input=json.dumps({
                "apiVersion": "v1", "kind": "Node", "spec": {"taints": taints},
                "metadata": {"name": name, "labels": {"kubernetes.io/os": system}}}))
        yield made


def install(cluster, namespace, values, policy="privileged"):
    cluster.kubectl("create", "namespace", namespace)
    cluster.kubectl("label", "namespace", namespace, f"pod-security.kubernetes.io/enforce={policy}")
    return cluster.helm("install", "cachemon", CHART, "-n", namespace, values=values)


def await_pods(cluster, namespace):
    return wait_for("the pods", lambda: cluster.list("pods", namespace), lambda got: len(got) > 1)


def node_of(pod):
    wanted = pod["spec"]["affinity"]["nodeAffinity"]
    term, = wanted["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    return term["matchFields"][0]["values"][0]


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_lint_and_strict_validation_find_nothing(cluster, values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=values).stdout
    done = cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-",
                           input=helm("template", "fleet", CHART, values=values).stdout)
    assert "daemonset.apps/fleet-cachemon created" in done.stdout and done.stderr == ""


def test_each_linux_node_gets_a_pod_and_an_upgrade_is_accepted(cluster):
    install(cluster, "plain", {})
    assert sorted(map(node_of, await_pods(cluster, "plain"))) == ["tainted", "worker"]
    assert cluster.list("podmonitors", "plain") == []

    cluster.helm("upgrade", "cachemon", CHART, "-n", "plain", values=EVERYTHING)
    daemons, = cluster.list("daemonsets", "plain")
    assert "ship" in containers_of(daemons["spec"]["template"]["spec"])


def test_the_pod_monitor_finds_the_pods_their_port_and_their_token(cluster):
    install(cluster, "monitored", EVERYTHING)
    pod = await_pods(cluster, "monitored")[0]
    monitor, = cluster.list("podmonitors", "monitored")
    endpoint, = monitor["spec"]["podMetricsEndpoints"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert {port["name"]: port["containerPort"]
            for port in containers_of(pod["spec"])["cachemond"]["ports"]}[endpoint["port"]] == 9000
    secret, = [volume["secret"] for volume in pod["spec"]["volumes"] if "secret" in volume]
    assert endpoint["authorization"]["credentials"] == \
        {"name": secret["secretName"], "key": secret["items"][0]["key"]}
    assert endpoint["honorLabels"] is True
    assert {"sourceLabels": ["__meta_kubernetes_pod_node_name"], "targetLabel": "node"} in \
        endpoint["relabelings"]


def test_kubectl_chooses_the_daemon_though_it_is_a_sidecar(cluster):
    install(cluster, "shipping", EVERYTHING)
    name = await_pods(cluster, "shipping")[0]["metadata"]["name"]
    done = cluster.kubectl("-n", "shipping", "-v=6", "exec", f"pod/{name}", "--", "cachectl",
                           check=False)
    # No node runs the pod, so the request is as far as it gets.
    assert "container=cachemond" in done.stderr


def test_the_baseline_policy_refuses_the_pods_as_the_manual_says(cluster):
    install(cluster, "baseline", {}, policy="baseline")
    wait_for("a refusal", lambda: [event for event in cluster.list("events", "baseline")
                                   if "violates PodSecurity" in event["message"]])
    assert cluster.list("pods", "baseline") == []


def test_settings_reach_the_daemon_whatever_type_yaml_gives_them():
    settings = yaml.safe_load("{max-disk: 268435457, max_cpu: 0.5, stacks: off, debuginfod: off,"
                              " cpus: 0, events: 'cpu-clock,page-faults'}")
    args = containers_of(pod_spec(settings=settings))["cachemond"]["args"]
    in_force = execute(CACHEMOND, "--config", "/dev/null", "--check-config", *args).stdout
    assert "--max-disk=268435457" in args and "--debuginfod=off" in args
    assert {"max-cpu = 0.5", "stacks = off", "cpus = 0", "events = cpu-clock,page-faults",
            "metrics = 0.0.0.0:9464"} <= set(in_force.splitlines())


@pytest.mark.parametrize("values, cause", [
    ({"image": {}}, "set image.repository"),
    ({"settings": {"state_dir": "/data"}}, "set stateDir"),
    ({"settings": {"metrics": "off"}}, "metrics.port"),
    ({"settings": {"events": ["cpu-clock"]}}, "events"),
    ({"podmonitor": {"enabled": True}}, "podmonitor"),
    ({"metrics": {"port": 80}}, "port"),
    ({"clickhouse": {"url": "clickhouse:8123"}}, "url"),
    ({"stateDir": "data"}, "stateDir"),
])
def test_a_bad_value_is_named(values, cause):
    done = helm("template", CHART, values=values, check=False)
    assert done.returncode and cause in done.stderr


def test_the_chart_has_the_programs_version():
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert execute(CACHEMOND, "--version").stdout == f"cachemond {version}\n"


def test_the_manual_has_every_value_and_capability():
    manual = (SOURCE / "docs/kubernetes.md").read_text()
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    names = [*values["securityContext"]["capabilities"]["add"]]
    for key, value in values.items():
        is_group = key in ("image", "metrics", "podMonitor", "clickhouse")
        names += [f"{key}.{inner}" for inner in value] if is_group else [key]
    assert [name for name in names if f"`{name}`" not in manual] == []
