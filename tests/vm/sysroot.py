"""Unpacks Debian's kernel and libraries for a guest, without installing anything.

apt runs with a private state directory and this machine's own sources, so it needs no root.
"""
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

# Development packages depend on interpreters and tools that neither the build nor the guest runs.
WANTED = re.compile(
    r"(?!libpython|libperl|.*-bin$)(lib|zlib|uuid-dev|linux-libc-dev|busybox|systemd$)")


class Apt:
    def __init__(self, state, arch):
        for folder in "lists/partial", "cache/archives/partial":
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        # Read in place of the machine's apt.conf, after its apt.conf.d: proxies still apply, but
        # not the hooks that act on the machine's own package state.
        (state / "apt.conf").write_text(f"""
            #clear APT::Update::Pre-Invoke;
            #clear APT::Update::Post-Invoke;
            #clear APT::Update::Post-Invoke-Success;
            #clear APT::Architectures;
            APT::Architecture "{arch}";
            APT::Architectures {{ "{arch}"; }};
            APT::Install-Recommends "false";
            Acquire::Languages "none";
            Acquire::Retries "3";
            Dir::State "{state}";
            Dir::State::status "{state}/status";
            Dir::Cache "{state}/cache";
            """)
        self.state = state

    def get(self, *arguments, check=True):
        done = subprocess.run(["apt-get", "-q", "-c", self.state / "apt.conf", *arguments],
                              cwd=self.state, env={**os.environ, "LC_ALL": "C"}, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if check and done.returncode:
            raise RuntimeError(f"apt-get {arguments[0]} failed:\n{done.stdout}")
        return done.stdout

    def closure(self, packages):
        return re.findall(r"^Inst (\S+)", self.get("--simulate", "install", *packages), re.M)

    def unpack(self, packages, into):
        self.get("download", *packages)
        for archive in self.state.glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", archive, into], check=True)
            archive.unlink()


def _make_links_relative(root):
    """An absolute link leads out of the sysroot, and the linker then takes the static library."""
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = os.readlink(link)
        if target.startswith("/"):
            link.unlink()
            link.symlink_to(os.path.relpath(root / target[1:], link.parent))


def _download(into, arch, packages):
    apt = Apt(into / "apt", arch)
    # A source that does not answer matters only if a package is then missing.
    apt.get("update", check=False)
    images = apt.closure([f"linux-image-cloud-{arch}"])
    apt.unpack([name for name in images if re.match(r"linux-image-\d", name)], into / "kernel")
    apt.unpack(filter(WANTED.match, apt.closure(packages)), into / "sysroot")
    _make_links_relative(into / "sysroot")
    shutil.rmtree(apt.state)


def fetch(arch, packages):
    """Returns a folder that holds kernel/ and sysroot/, from the user's cache if it is there."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cachemon-vm"
    digest = hashlib.sha256(" ".join(sorted(packages)).encode()).hexdigest()
    folder = cache / f"{arch}-{digest[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = cache / "partial"
            shutil.rmtree(partial, ignore_errors=True)
            _download(partial, arch, packages)
            partial.rename(folder)
    return folder
