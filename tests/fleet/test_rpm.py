"""The RPM, beside the Debian package, and installed by rpm in a throwaway copy of this machine."""
import json
import re
import shutil
import subprocess

import pytest

from products import deb, rpms
from programs import execute
from protocol import SOURCE
from throwaway import ThrowawayRoot
from waiting import wait_for

ENABLED = "etc/systemd/system/*.wants/cachemon*"
# This machine's libraries are not in rpm's database.
RPM = ["rpm", "--nodeps"]
LOGGING_SYSTEMCTL = '#!/bin/sh\necho "$*" >>/tmp/asked\n'


def query(*words):
    return execute("rpm", "--query", "--package", rpms()[0], *words).stdout


@pytest.fixture
def root(tmp_path):
    if shutil.which("cachemond"):
        pytest.skip("this machine has cachemon already")
    with ThrowawayRoot(tmp_path) as made:
        shutil.copy(rpms()[0], made.path / "tmp/cachemon.rpm")
        yield made


def install(root):
    root.run(*RPM, "--upgrade", "/tmp/cachemon.rpm")


def upgrade(root):
    """To a higher release, which is the same spec around the same files."""
    spec = (SOURCE / "deploy/rpm/cachemon.spec").read_text()
    spec = re.sub("(?m)^Release:.*", "Release: 999", spec)
    spec = re.sub("(?ms)^%prep$.*?(?=^%post$)", "%install\nmkdir -p %{buildroot}\n"
                  "cd %{buildroot} && rpm2archive - </tmp/cachemon.rpm | tar -xz\n"
                  "rm -r usr/lib/.build-id\n", spec)
    (root.path / "tmp/next.spec").write_text(spec)
    root.run("rpmbuild", "-bb", "--nodeps", "--define", "_topdir /tmp/next", "/tmp/next.spec")
    root.run(*RPM, "--upgrade", "/tmp/next/RPMS/*/cachemon-[0-9]*.rpm")


def test_it_has_the_debian_packages_version_and_files():
    def comparable(paths):
        """Less what each distribution does its own way."""
        return {re.sub(r"^/lib/", "/usr/lib/", path).removesuffix(".gz")
                .replace("vendor-completions", "site-functions") for path in paths
                if not re.search(r"/$|/\.build-id/|/changelog.gz$|/copyright$", path)}

    listed = query("--queryformat", "[%{FILEMODES:perms} %{FILENAMES}\n]")
    in_deb = execute("dpkg-deb", "--contents", deb()).stdout
    assert comparable(re.findall(r"(?m)^-\S+ (.*)", listed)) == \
        comparable(re.findall(r"(?m) \.(/.*)", in_deb))
    assert query("--queryformat", "%{VERSION}\n") == \
        execute("dpkg-deb", "--field", deb(), "Version").stdout
    assert query("--configfiles") == "/etc/cachemon.conf\n"


def test_the_source_package_asks_for_each_library_that_configure_does():
    needed = re.findall(r"(?m)^NEED_LIBRARY\(\[\w+\], \[(.+?)\]",
                        (SOURCE / "configure.ac").read_text())
    asked = execute("rpm", "--query", "--package", "--requires", rpms()[1]).stdout
    assert needed and sorted(re.findall(r"pkgconfig\((.*)\)", asked)) == sorted(needed)


def test_installing_makes_the_user_and_enables_only_the_daemon(root):
    install(root)
    assert {link.name for link in root.path.glob(ENABLED)} == \
        {"cachemon.service", "cachemon.socket"}
    assert root.run("id", "-gn", "cachemon") == "cachemon\n"
    assert root.run("sh", "-c", "systemd-analyze verify /usr/lib/systemd/system/cache* 2>&1") == ""


def test_the_daemon_samples_and_its_history_outlives_removal(root, host):
    def hottest():
        printed = root.run("cachectl", "query", "--json", "--by", "symbol", check=False)
        return [row["symbol"] for row in json.loads(printed or "{}").get("rows", [])][:1]

    install(root)
    shutil.copy(host.burner("busy", 60_000), root.path / "tmp")
    script = "cachemond --events cpu-clock & d=$!; /tmp/busy & read -r _; kill $d $!; wait $d"
    with subprocess.Popen([*root.enter, "sh", "-c", script], stdin=subprocess.PIPE) as running:
        wait_for("the busy function", lambda: hottest() == ["busy"])
    assert running.returncode == 0

    root.run(*RPM, "--erase", "cachemon")
    assert not (root.path / "usr/sbin/cachemond").exists() and not [*root.path.glob(ENABLED)]
    assert root.run("stat", "-c", "%U", "/var/lib/cachemon/cachemon.db") == "cachemon\n"


def test_an_upgrade_keeps_the_settings_and_the_choice_to_disable(root):
    install(root)
    root.run("sh", "-ec", "echo rate = 49 >>/etc/cachemon.conf; systemctl disable cachemon")
    upgrade(root)
    assert root.run("rpm", "--query", "--queryformat", "%{RELEASE}", "cachemon") == "999"
    assert "rate = 49\n" in root.run("cachemond", "--check-config")
    assert not [*root.path.glob(ENABLED)]


def test_a_running_systemd_is_asked_to_start_restart_and_stop(root):
    def asked():
        lines = root.run("sh", "-c", "cat /tmp/asked; rm /tmp/asked").splitlines()
        return [line for line in lines if re.search("start|stop", line)]

    (root.path / "run/systemd/system").mkdir(parents=True)
    (root.path / "usr/bin/systemctl").write_text(LOGGING_SYSTEMCTL)
    install(root)
    assert asked() == ["start cachemon.socket cachemon.service"]
    upgrade(root)
    assert asked() == ["try-restart cachemon.service"]
    root.run(*RPM, "--erase", "cachemon")
    assert asked() == ["stop cachemon-ship.timer cachemon.socket cachemon.service"]
