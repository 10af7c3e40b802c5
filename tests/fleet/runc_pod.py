"""Runs a pod's manifest on the image's files with runc, in place of a kubelet and its runtime.

The node's folders lie under the test's. One thing is added to the manifest: the test's cgroup is
mounted and given to the daemon, so that it samples nothing else. AppArmor is not applied.
"""
import contextlib
import json
import re
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from chart import containers_of
from products import unpack_image
from programs import execute, tool
from waiting import PATIENCE, wait_for

NODE_NAME = "node-7"
SAMPLED = "/sampled-cgroup"
# The default of Podman and CRI-O, as Debian has it.
DEFAULT_SECCOMP = Path("/usr/share/containers/seccomp.json")
# What a kubelet hides from a container that is not privileged.
MASKED = ["/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys",
          "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list",
          "/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware"]
READ_ONLY = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]
KERNEL_MOUNTS = [
    {"destination": "/proc", "type": "proc", "source": "proc"},
    {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
    {"destination": "/dev/pts", "type": "devpts", "source": "devpts",
     "options": ["newinstance", "ptmxmode=0666"]},
    {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
    {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": ["ro"]},
]


def bind(source, destination, read_only):
    return {"destination": destination, "type": "bind", "source": str(source),
            "options": ["rbind", "ro" if read_only else "rw"]}


def default_seccomp(capabilities, also_allowed):
    """The profile's rules that apply to a container with these capabilities."""
    profile = json.loads(DEFAULT_SECCOMP.read_text())
    rules = [{"names": also_allowed, "action": "SCMP_ACT_ALLOW"}] if also_allowed else []
    for rule in profile["syscalls"]:
        needs, unless = ({*rule.get(key, {}).get("caps", [])} for key in ("includes", "excludes"))
        names = [name for name in rule["names"] if name not in also_allowed]
        if names and needs <= {*capabilities} and not unless & {*capabilities}:
            rules.append({**rule, "names": names})
    return {**profile, "syscalls": rules}


def limits_of(container):
    limits = container["resources"]["limits"]
    cpu = limits["cpu"]
    thousandths = int(cpu[:-1]) if cpu.endswith("m") else int(cpu) * 1000
    return {"memory": {"limit": int(re.fullmatch(r"(\d+)Mi", limits["memory"])[1]) << 20},
            "cpu": {"quota": thousandths * 100, "period": 100_000}}


def fetch(port, path, token=None):
    """The status and the body; None if nothing listens."""
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}",
                                     headers={"Authorization": f"Bearer {token}"} if token else {})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, ""
    except OSError:
        return None, ""


class Pod:
    """Its network is the caller's. `stored` holds the Secrets and ConfigMaps, by name."""

    def __init__(self, host, spec, stored=None, seccomp_also_allows=()):
        self.host, self.spec, self.stored = host, spec, stored or {}
        self.seccomp_also_allows = list(seccomp_also_allows)
        self.containers = containers_of(spec)
        self.dir = Path(tempfile.mkdtemp(prefix="pod-", dir=host.dir))
        self.runc = [tool("runc"), "--root", self.dir / "runc"]
        self.image = unpack_image(self.dir / "root")
        self.volumes = {volume["name"]: self.make_volume(volume) for volume in spec["volumes"]}
        self.running = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name, process in self.running.items():
            print(f"The log of {name}:", self.log(name), sep="\n")
            execute(*self.runc, "delete", "--force", name, check=False)
            process.wait(PATIENCE)

    @staticmethod
    def node_path(host, path):
        return host.dir / "node" / path.lstrip("/")

    def make_volume(self, volume):
        if "hostPath" in volume:
            folder = self.node_path(self.host, volume["hostPath"]["path"])
            if volume["hostPath"]["type"] == "DirectoryOrCreate":
                folder.mkdir(0o755, parents=True, exist_ok=True)
            return folder
        folder = self.dir / "volumes" / volume["name"]
        folder.mkdir(parents=True)
        if "emptyDir" in volume:
            folder.chmod(0o777)
            return folder
        source = volume.get("secret") or volume["configMap"]
        for item in source["items"]:
            file = folder / item["path"]
            file.write_text(self.stored[source.get("secretName") or source["name"]][item["key"]])
            file.chmod(source.get("defaultMode", 0o644))
        return folder

    def value_of(self, variable):
        if "value" in variable:
            return variable["value"]
        if secret := variable["valueFrom"].get("secretKeyRef"):
            return self.stored[secret["name"]][secret["key"]]
        return {"spec.nodeName": NODE_NAME}[variable["valueFrom"]["fieldRef"]["fieldPath"]]

    def runtime_config(self, container):
        security = container["securityContext"]
        assert security["capabilities"]["drop"] == ["ALL"] and not security.get("privileged")
        capabilities = [f"CAP_{name}" for name in security["capabilities"].get("add", [])]
        args = container.get("command", self.image["Entrypoint"]) + container.get("args", [])
        mounts = [bind(self.volumes[mount["name"]], mount["mountPath"], mount.get("readOnly"))
                  for mount in container["volumeMounts"]]
        if "command" not in container:
            args.append(f"--only-cgroup={SAMPLED}")
            mounts.append(bind(self.host.cgroup, SAMPLED, read_only=True))
        namespaces = ["mount", "ipc", "uts", "cgroup"] + ([] if self.spec["hostPID"] else ["pid"])
        seccomp = None if security["seccompProfile"]["type"] == "Unconfined" else \
            default_seccomp(capabilities, self.seccomp_also_allows)
        return {
            "ociVersion": "1.0.2", "hostname": self.dir.name, "mounts": KERNEL_MOUNTS + mounts,
            "root": {"path": str(self.dir / "root"),
                     "readonly": security["readOnlyRootFilesystem"]},
            "process": {
                "args": args, "cwd": "/",
                "env": self.image["Env"] + [f"{variable['name']}={self.value_of(variable)}"
                                            for variable in container.get("env", [])],
                "user": {"uid": security["runAsUser"], "gid": security["runAsGroup"]},
                "noNewPrivileges": not security["allowPrivilegeEscalation"],
                "capabilities": dict.fromkeys(["bounding", "permitted", "effective"],
                                              capabilities)},
            "linux": {
                "namespaces": [{"type": kind} for kind in namespaces], "seccomp": seccomp,
                "cgroupsPath": f"/cachemon-test-{self.dir.name}-{container['name']}",
                "resources": limits_of(container),
                "maskedPaths": MASKED, "readonlyPaths": READ_ONLY}}

    def launch(self, name):
        bundle = self.dir / name
        bundle.mkdir()
        (bundle / "config.json").write_text(json.dumps(self.runtime_config(self.containers[name])))
        with open(bundle / "log", "w") as log:
            self.running[name] = subprocess.Popen([*self.runc, "run", name], cwd=bundle, stdout=log,
                                                  stderr=log, stdin=subprocess.DEVNULL)
        return self.running[name]

    def probe(self, name, kind):
        container = self.containers[name]
        request = container[kind]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        return fetch(ports[request["port"]], request["path"])[0]

    def start(self):
        """Whether every container started."""
        for name, container in self.containers.items():
            process = self.launch(name)
            if "startupProbe" in container:
                wait_for(f"{name} to start", lambda: process.poll() is not None
                         or self.probe(name, "startupProbe") == 200)
                if process.poll() is not None:
                    return False
            elif container not in self.spec["containers"] and process.wait(PATIENCE):
                return False
        return True

    def stop(self):
        """Each container's exit status. Sidecars stop after the others, the last one first."""
        for name, process in reversed(self.running.items()):
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(self.spec["terminationGracePeriodSeconds"])
        return {name: process.returncode for name, process in self.running.items()}

    def log(self, name="cachemond"):
        return (self.dir / name / "log").read_text()

    def exec(self, *argv, **options):
        return execute(*self.runc, "exec", "cachemond", *argv, **options).stdout

    def report(self, *words):
        return json.loads(self.exec("cachectl", *words, "--json"))
