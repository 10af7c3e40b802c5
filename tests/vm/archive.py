"""Unpacks packages of any Debian release into a cache, without installing anything.

apt runs with a private state directory and this machine's own mirrors, so it needs no root.
"""
import fcntl
import functools
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cachemon-vm"
UNSTABLE = "sid"
UNSTABLE_KEPT_S = 7 * 24 * 3600


class Apt:
    def __init__(self, state, arch, sources):
        for folder in "lists/partial", "cache/archives/partial", "parts":
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        # Read in place of the machine's apt.conf, after its apt.conf.d: proxies still apply, but
        # not the hooks that act on the machine's own package state.
        settings = f"""
            #clear APT::Update::Pre-Invoke;
            #clear APT::Update::Post-Invoke;
            #clear APT::Update::Post-Invoke-Success;
            #clear APT::Architectures;
            APT::Architecture "{arch}";
            APT::Architectures {{ "{arch}"; }};
            APT::Default-Release "";
            APT::Install-Recommends "false";
            Acquire::Languages "none";
            Acquire::Retries "3";
            Dir::State "{state}";
            Dir::State::status "{state}/status";
            Dir::Cache "{state}/cache";
            Dir::Etc::PreferencesParts "{state}/parts";
            """
        if sources:
            (state / "sources.list").write_text(sources)
            settings += f"""
                Dir::Etc::SourceList "{state}/sources.list";
                Dir::Etc::SourceParts "{state}/parts";
                """
        (state / "apt.conf").write_text(settings)
        self.state = state
        # A source that does not answer matters only if a package is then missing.
        self.updated = self.run("apt-get", "update", check=False)

    def run(self, program, *arguments, check=True):
        done = subprocess.run([program, "-q", "-c", self.state / "apt.conf", *arguments],
                              cwd=self.state, env={**os.environ, "LC_ALL": "C"}, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if check and done.returncode:
            raise RuntimeError(f"{program} {arguments[0]} failed:\n{done.stdout}\n"
                               f"after this update:\n{self.updated}")
        return done.stdout

    def names(self, prefix):
        return self.run("apt-cache", "pkgnames", prefix).split()

    def closure(self, packages):
        plan = self.run("apt-get", "install", "--simulate", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.M)

    def unpack(self, packages, into):
        self.run("apt-get", "download", *packages)
        for archive in self.state.glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", archive, into], check=True)
            archive.unlink()


def own_arch():
    return subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()


@functools.cache
def _mirrors():
    """Where this machine gets Debian, and its security updates: {suffix of the suite: address}."""
    with tempfile.TemporaryDirectory() as state:
        apt = Apt(Path(state), own_arch(), sources=None)
        found = {suffix: apt.run("apt-get", "indextargets", "--format", "$(REPO_URI)",
                                 f"Label: {label}", "Component: main").split()
                 for suffix, label in (("", "Debian"), ("-security", "Debian-Security"))}
    if not found[""]:
        raise RuntimeError(f"none of apt's sources is a Debian mirror that answers:\n{apt.updated}")
    return {suffix: addresses[0] for suffix, addresses in found.items() if addresses}


@contextmanager
def release(suite, arch):
    """An Apt that sees only this release."""
    sources = "".join(f"deb {address} {suite}{suffix} main\n"
                      for suffix, address in _mirrors().items()
                      if not (suffix and suite == UNSTABLE))
    with tempfile.TemporaryDirectory(dir=CACHE) as state:
        yield Apt(Path(state), arch, sources)


def cached(name, suite, arch, fill):
    """The cache's folder `name`. If it is missing or stale, fill(apt, folder) makes it."""
    folder, partial = CACHE / name, CACHE / "partial"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists() or (suite == UNSTABLE and
                                   time.time() - folder.stat().st_mtime > UNSTABLE_KEPT_S):
            shutil.rmtree(partial, ignore_errors=True)
            with release(suite, arch) as apt:
                fill(apt, partial)
            os.utime(partial)
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
    return folder
