"""A clone, the tarball made from it and the package made from that, each built once."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from programs import execute
from protocol import SOURCE
from screen import Screen
from throwaway import ThrowawayRoot

PATIENCE = 1200


def lacking_packages():
    """Those that quickstart would otherwise install on this machine."""
    rows = map(str.split, (SOURCE / "packages.txt").read_text().splitlines())
    wanted = {row[1] for row in rows if row and row[0] in ("build", "deb", "package")}
    listed = execute("dpkg-query", "-Wf", "${Package} ${db:Status-Status}\n").stdout.splitlines()
    return sorted(name for name in wanted if f"{name} installed" not in listed)


@pytest.fixture(scope="session")
def work():
    if os.geteuid():
        pytest.skip("sampling and mounting need root")
    if not shutil.which("dpkg-query") or not (SOURCE / ".git").exists():
        pytest.skip("this needs Debian and a git checkout")
    if missing := lacking_packages():
        pytest.skip("not installed: " + ", ".join(missing))
    with tempfile.TemporaryDirectory(prefix="cachemon-package-") as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def clone(work):
    """Of the tracked files as they are now, committed or not."""
    origin = work / "origin.git"
    execute("git", "init", "--bare", origin)
    tracked = execute("git", "-c", f"safe.directory={SOURCE}", "ls-files", "-z", cwd=SOURCE).stdout
    git = ["git", "--git-dir", origin, "--work-tree", SOURCE, "-c", "user.name=test",
           "-c", "user.email=test@cachemon.invalid", "-c", "commit.gpgsign=false"]
    execute(*git, "update-index", "--add", "--remove", "-z", "--stdin", input=tracked, cwd=SOURCE)
    execute(*git, "commit", "--no-verify", "-m", "Snapshot", cwd=SOURCE)
    execute("git", "clone", origin.as_uri(), work / "clone")
    return work / "clone"


@pytest.fixture(scope="session")
def run(work, clone):
    """Runs a build. All have the package's flags and share a ccache, so each file compiles once."""
    env = {"PATH": "/usr/lib/ccache:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(work),
           "LANG": "C.UTF-8", "CCACHE_NOHASHDIR": "1", "CCACHE_DEPEND": "1",
           "CCACHE_DIR": os.environ.get("CCACHE_DIR", str(work / "ccache")),
           "CONFIG_SITE": str(work / "config.site")}
    flags = execute("dpkg-buildflags", "--export=sh", cwd=clone,
                    env={**env, "DEB_BUILD_MAINT_OPTIONS": "hardening=+all"}).stdout
    (work / "config.site").write_text(f"{flags}sysconfdir=/etc\nenable_dependency_tracking=no\n")
    return lambda *argv, **options: execute(*argv, env=env, cwd="/", timeout=PATIENCE, **options)


@pytest.fixture(scope="session")
def quickstart(run):
    """What a tree's quickstart prints, in a PID namespace, where it samples only its own."""
    return lambda tree: run("unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                            tree / "quickstart").stdout


@pytest.fixture(scope="session")
def clone_report(clone, quickstart):
    return quickstart(clone)


@pytest.fixture(scope="session")
def tarball(work, clone, clone_report, run):
    run("make", "-C", clone / "build", "dist")
    return shutil.move(*clone.glob("build/cachemon-*.tar.gz"), work / "source.tar.gz")


@pytest.fixture(scope="session")
def unpacked(work, tarball):
    execute("tar", "-xf", tarball, "-C", work)
    return next(work.glob("cachemon-*"))


@pytest.fixture(scope="session")
def distcheck(work, clone, tarball):
    """It has to compile for itself, so it does so quickly and beside the other tests."""
    with open(work / "distcheck.log", "w") as log, subprocess.Popen(
            ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
             "make", "-j2", "-C", clone / "build", "distcheck",
             "DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0", "check_PROGRAMS=tests/unit/test_config"],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}, stdin=subprocess.DEVNULL, stdout=log,
            stderr=log) as process:
        yield lambda: (process.wait(PATIENCE), Path(log.name).read_text())
        process.kill()


@pytest.fixture(scope="session")
def deb(unpacked, run):
    return Path(run(unpacked / "quickstart", "deb").stdout.strip())


@pytest.fixture
def root(deb, tmp_path):
    """A throwaway copy of this machine, with the package installed."""
    if execute("dpkg-query", "-s", "cachemon", check=False).returncode == 0:
        pytest.skip("this machine has the package already")
    with ThrowawayRoot(tmp_path) as made:
        shutil.copy(deb, made.path / "tmp/cachemon.deb")
        made.run("dpkg", "--install", "/tmp/cachemon.deb")
        yield made


@pytest.fixture
def screen():
    with Screen() as made:
        yield made
