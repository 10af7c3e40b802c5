"""A real etcd, API server and DaemonSet controller on loopback. No kubelet runs their pods."""
import contextlib
import json
import secrets
import socket
import subprocess

from chart import helm, kubernetes_tool
from programs import execute, tool
from waiting import wait_for


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for _ in range(count)]


class ControlPlane(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.config = folder, folder / "kubeconfig"
        self.servers = {}

    def start(self):
        clients, peers, port = free_ports(3)
        etcd, key = f"http://127.0.0.1:{clients}", self.folder / "key"
        execute(tool("openssl"), "genrsa", "-out", key, 2048)
        self.serve("etcd", f"--data-dir={self.folder}/etcd", f"--listen-client-urls={etcd}",
                   f"--advertise-client-urls={etcd}",
                   f"--listen-peer-urls=http://127.0.0.1:{peers}")
        self.serve("kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={self.folder}",
                   "--bind-address=127.0.0.1", f"--secure-port={port}",
                   "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                   "--service-cluster-ip-range=192.0.2.0/24",
                   f"--token-auth-file={self.admit_admin(port)}",
                   f"--service-account-key-file={key}",
                   f"--service-account-signing-key-file={key}",
                   "--service-account-issuer=https://cachemon.invalid")
        wait_for("the API server", self.is_ready)
        self.serve("kube-controller-manager", f"--kubeconfig={self.config}", "--secure-port=0",
                   "--leader-elect=false", "--controllers=daemonset,serviceaccount")

    def admit_admin(self, port):
        token = secrets.token_hex()
        self.config.touch(0o600)
        self.config.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://127.0.0.1:{port}",
                "certificate-authority": str(self.folder / "apiserver.crt")}}]}))
        (self.folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        return self.folder / "tokens"

    def serve(self, name, *options):
        with open(self.folder / f"{name}.log", "w") as log:
            process = subprocess.Popen([kubernetes_tool(name), *options], env={}, stdout=log,
                                       stderr=log, stdin=subprocess.DEVNULL)
        self.servers[name] = self.enter_context(process)
        self.callback(process.kill)

    def is_ready(self):
        for name, process in self.servers.items():
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-3000:]
        return not self.kubectl("get", "--raw", "/readyz", check=False).returncode

    def kubectl(self, *words, **options):
        return execute(kubernetes_tool("kubectl"), "--kubeconfig", self.config, *words,
                       env={"HOME": str(self.folder)}, **options)

    def helm(self, *words, **options):
        return helm("--kubeconfig", self.config, *words, env={"HOME": str(self.folder)}, **options)

    def list(self, kind, namespace):
        return json.loads(self.kubectl("get", kind, "-n", namespace, "-o", "json").stdout)["items"]
