"""From a git URL to a tarball to an installed package. The tests run in the order written."""
import contextlib
import json
import re
import shutil
import subprocess

import pytest

from programs import execute
from waiting import wait_for

HOSTILE_ON_TOP = "(llc-miss|mem-wait): (.*\n)*.*SYMBOL\n.* cache_hostile\n"
ENABLED = "etc/systemd/system/*.wants/cachemon*"


def options_in(help_text):
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", help_text, re.M))


def command_lines(root):
    """`cachemond`, `cachectl top` and so on."""
    names = re.findall(r"^  (\w+)  ", root.run("cachectl", "--help"), re.M)
    assert {"top", "query"} < set(names)
    return ["cachemond", *(f"cachectl {name}" for name in names)]


def test_a_clone_runs_the_main_job_and_stays_clean(clone, clone_report):
    assert re.match(HOSTILE_ON_TOP, clone_report), clone_report
    assert execute("git", "status", "--porcelain", cwd=clone).stdout == ""


@pytest.mark.usefixtures("distcheck")
def test_the_tarball_has_the_tracked_files_and_no_others(clone, tarball):
    tracked = execute("git", "ls-files", cwd=clone).stdout.splitlines()
    listed = execute("tar", "-tf", tarball).stdout.splitlines()
    packed = {name.partition("/")[2] for name in listed if not re.search("/$|/build-aux/", name)}
    assert {name for name in set(tracked) - packed if "/." not in f"/{name}"} == set()
    assert packed - set(tracked) == {"Makefile.in", "aclocal.m4", "config.h.in", "configure"}


def test_the_tarball_runs_the_main_job(unpacked, quickstart):
    report = quickstart(unpacked)
    assert re.match(HOSTILE_ON_TOP, report), report


def test_lintian_finds_nothing(deb, run):
    done = run("lintian", "--fail-on", "error,warning", *deb.parent.glob("*.changes"), check=False)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_the_package_has_the_version_and_the_shipped_files(clone, deb, root):
    version = execute("dpkg-deb", "--field", deb, "Version").stdout
    assert root.run("cachemond", "--version") == f"cachemond {version}"
    installed = {path.rpartition("/")[2] for path in root.run("dpkg", "-L", "cachemon").split()}
    shipped = execute("git", "ls-files", "systemd", "schema", ":(glob)docs/*.md", cwd=clone).stdout
    names = {path.rpartition("/")[2].removesuffix(".in") for path in shipped.split()}
    # The migrations are inside the daemon. Tests, and what only the build runs, are not installed.
    assert [name for name in names - installed
            if not re.search(r"^\d+_|local.mk|generate.py|_test\.", name)] == []
    assert root.run("sh", "-c", "systemd-analyze verify /lib/systemd/system/cachemon* 2>&1") == ""


def test_installing_enables_only_the_daemon(root):
    assert {link.name for link in root.path.glob(ENABLED)} == \
        {"cachemon.service", "cachemon.socket"}
    assert root.run("id", "-gn", "cachemon") == "cachemon\n"


@contextlib.contextmanager
def running(root, *argv):
    """Ends the program with SIGTERM, which nsenter would not pass on."""
    with subprocess.Popen([*root.enter, "sh", "-c", 'echo $$; exec "$@"', "-", *argv],
                          stdout=subprocess.PIPE, text=True) as process:
        pid = process.stdout.readline().strip()
        try:
            yield
        finally:
            root.run("sh", "-c", f"kill {pid}", check=False)


def hottest(root):
    printed = root.run("cachectl", "query", "--json", "--comm", "cache_demo", "--by", "symbol",
                       check=False)
    return [row["symbol"] for row in json.loads(printed or "{}").get("rows", [])
            if row["samples"] >= 50][:1]


def test_the_history_outlives_removal_but_not_purging(root, clone):
    shutil.copy(clone / "build/cache_demo", root.path / "tmp")
    with open(root.path / "etc/cachemon.conf", "a") as config:
        config.write("rate = 499\n")
    with running(root, "cachemond"), running(root, "/tmp/cache_demo"):
        wait_for("cache_hostile on top", lambda: hottest(root) == ["cache_hostile"])
    assert root.run("stat", "-c", "%U", "/var/lib/cachemon/cachemon.db") == "cachemon\n"

    root.run("dpkg", "--remove", "cachemon")
    assert not (root.path / "usr/sbin/cachemond").exists()
    root.run("dpkg", "--install", "/tmp/cachemon.deb")
    assert "rate = 499\n" in root.run("cachemond", "--check-config")
    with running(root, "cachemond"):
        wait_for("the old history", lambda: hottest(root) == ["cache_hostile"])

    root.run("sh", "-ec", "cd /var/lib; mkdir -p private/cachemon-ship;"
                          "ln -s private/cachemon-ship; touch cachemon-ship/position")
    root.run("dpkg", "--purge", "cachemon")
    assert root.run("find", "/etc", "/var/lib", "-name", "cachemon*") == ""


def test_purging_empties_a_state_folder_that_is_a_mount(root):
    root.run("sh", "-ec", "mkdir /var/lib/cachemon; mount -t tmpfs disk /var/lib/cachemon;"
                          "touch /var/lib/cachemon/cachemon.db /tmp/precious;"
                          "ln -s /tmp /var/lib/cachemon/link")
    root.run("dpkg", "--purge", "cachemon")
    assert root.run("ls", "-A", "/var/lib/cachemon", "/tmp/precious").split() == \
        ["/tmp/precious", "/var/lib/cachemon:"]


def test_the_config_shows_every_setting_with_its_default(root):
    defaults = root.run("cachemond", "--config", "/dev/null", "--check-config")
    assert root.run("cachemond", "--check-config") == defaults
    shown = re.findall(r"^#(\w.*)", (root.path / "etc/cachemon.conf").read_text(), re.M)
    assert [line.split()[0] for line in shown] == re.findall(r"^(?:# )?(\S+)", defaults, re.M)
    assert {line for line in defaults.splitlines() if line[0] != "#"} < set(shown)


def test_the_manuals_have_every_option(root):
    pages = {name: root.run("env", "MANWIDTH=100", "man", name)
             for name in ("cachectl", "cachemond", "cachemon.conf", "cachemon-ship")}
    for line in command_lines(root):
        page = pages[line.split()[0]]
        assert f"{line} [OPTION]" in page
        assert options_in(root.run(*line.split(), "--help")) <= options_in(page), line
    for key in re.findall(r"^(?:# )?(\S+)", root.run("cachemond", "--check-config"), re.M):
        assert f" {key} = " in pages["cachemon.conf"]
    assert "CLICKHOUSE_URL" in pages["cachemon-ship"]
    assert not re.search("@[a-zA-Z_]+@", "".join(pages.values()))


SHELLS = {
    "bash": (["bash", "--norc"], ". /usr/share/bash-completion/bash_completion"),
    "zsh": (["zsh", "-f"], "autoload compinit; compinit -D; bindkey -e"),
}
COMPLETIONS = [
    ("cachectl anno", "cachectl annotate"),
    ("cachectl --socket /x que", "cachectl --socket /x query"),
    ("cachectl query --sinc", "cachectl query --since"),
    ("cachectl query --by comm,sym", "cachectl query --by comm,symbol"),
    ("cachectl export -f call", "cachectl export -f callgrind"),
    ("cachectl export --format=fol", "cachectl export --format=folded"),
    ("cachectl export -o /etc/cachemon.c", "cachectl export -o /etc/cachemon.conf"),
    ("cachectl record --call-graph t", "cachectl record --call-graph tables"),
    ("cachectl stat -r 3 -- dpkg-quer", "cachectl stat -r 3 -- dpkg-query"),
    ("cachemond --stacks of", "cachemond --stacks off"),
    ("cachemond --rate 5 --run-as cachem", "cachemond --rate 5 --run-as cachemon"),
]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(root, screen, shell):
    command, set_up = SHELLS[shell]
    screen.open(*root.enter, *command)
    screen.press(f"{set_up}; PS1='> '; clear", "Enter")
    screen.expect("^>$")
    every_command = [(f"{line} --vers", f"{line} --version") for line in command_lines(root)]
    for typed, completed in COMPLETIONS + every_command:
        screen.press("C-u", typed, "Tab")
        screen.expect(f"\\A> {re.escape(completed)}[=,]?$")


def test_bash_offers_every_option(root):
    script = """
        . /usr/share/bash-completion/bash_completion
        . /usr/share/bash-completion/completions/cachectl
        COMP_WORDS=("$@" --) COMP_CWORD=$# COMP_LINE="$* --" COMP_POINT=${#COMP_LINE}
        _cachemon
        echo "${COMPREPLY[@]}"
    """
    for words in map(str.split, command_lines(root)):
        assert set(root.run("bash", "-c", script, "-", *words).split()) == \
            options_in(root.run(*words, "--help"))


def test_distcheck_passes(distcheck):
    status, log = distcheck()
    assert status == 0 and "PASS: tests/unit/test_config" in log, log[-6000:]
