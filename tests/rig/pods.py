"""Pods as the kubelet and its runtimes lay them out: cgroups, and links to their logs.

    node = Node(host)
    host.start(*node.options)
    web = node.container("shop", "checkout-7d9c6b5f4-x2k8p", "web")
    host.run(program, cgroup=web.cgroup)
"""
import hashlib
import uuid
from dataclasses import dataclass
from pathlib import Path

SLICE = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid_}.slice"
FOLDER = "kubepods/burstable/pod{uid}"
LAYOUTS = {
    "containerd": SLICE + "/cri-containerd-{id}.scope",
    "containerd-cgroupfs": FOLDER + "/{id}",
    "mismatched-drivers":
        "system.slice/containerd.service/kubepods-burstable-pod{uid_}.slice:cri-containerd:{id}",
    "crio": SLICE + "/crio-{id}.scope/container",
    "crio-cgroupfs": FOLDER + "/crio-{id}",
    "docker": SLICE + "/docker-{id}.scope",
    "kind": "system.slice/docker-" + "f" * 64 + ".scope/kubelet.slice/kubelet-kubepods.slice/"
            "kubelet-kubepods-pod{uid_}.slice/cri-containerd-{id}.scope",
    "conmon": SLICE + "/crio-conmon-{id}.scope",
}


@dataclass
class Container:
    id: str
    cgroup: str  # below the host's
    link: Path
    target: str

    def make_link(self):
        self.link.parent.mkdir(parents=True, exist_ok=True)
        self.link.symlink_to(self.target)


class Node:
    def __init__(self, host):
        self.logs = host.dir / "log-folder/containers"
        self.options = ("--container-logs", self.logs)

    def container(self, namespace, pod, name, layout="containerd", linked=True):
        uid = str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{pod}.{namespace}"))
        its_id = hashlib.sha256(f"{uid}/{name}".encode()).hexdigest()
        cgroup = LAYOUTS[layout].format(uid=uid, uid_=uid.replace("-", "_"), id=its_id)
        link = f"{pod}_{namespace}_{name}-{its_id}"[:251] + ".log"
        made = Container(its_id, cgroup, self.logs / link,
                         f"/nonexistent/pods/{namespace}_{pod}_{uid}/{name}/0.log")
        if linked:
            made.make_link()
        return made
