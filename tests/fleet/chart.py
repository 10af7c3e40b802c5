"""The Helm chart, and the tools that read it."""
import json

import pytest

from downloads import conda_tools
from programs import execute
from protocol import SOURCE

yaml = pytest.importorskip("yaml")

CHART = SOURCE / "deploy/helm/cachemon"
REQUIRED = {"image": {"repository": "registry.example/cachemon"}}


def kubernetes_tool(name):
    return conda_tools("kubernetes", "kubernetes-helm", "kubernetes-server", "kubernetes-client",
                       "etcd") / name


def helm(*words, values, **options):
    return execute(kubernetes_tool("helm"), *words, "--values", "-",
                   input=json.dumps({**REQUIRED, **values}), **options)


def pod_spec(**values):
    printed = helm("template", "cachemon", CHART, values=values).stdout
    made = {each["kind"]: each for each in yaml.safe_load_all(printed)}
    return made["DaemonSet"]["spec"]["template"]["spec"]


def containers_of(spec):
    """By name, in the order in which they start."""
    return {each["name"]: each for each in spec.get("initContainers", []) + spec["containers"]}
