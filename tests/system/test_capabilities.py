"""Without a capability, the daemon either runs and names the cost, or refuses and names it."""
import os
import re
import shutil
from pathlib import Path

import pytest

from programs import CACHEMOND, complaint, execute
from protocol import SOURCE
from reports import samples_of

USER, STRANGER = 4321, 4322
UNIT = (SOURCE / "systemd/cachemon.service.in").read_text()
GRANTED = " ".join(re.findall("^CapabilityBoundingSet=(.*)", UNIT, re.M)).split()
FOR_FILES = ["CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH", "CAP_CHECKPOINT_RESTORE"]


def sysctl(name):
    return int(Path("/proc/sys/kernel", name).read_text())


def spelled(capabilities):
    return ",".join(["-all", *(name.lower().replace("cap_", "+") for name in capabilities)])


def without(*dropped):
    """A wrapper. CAP_SYS_ADMIN goes too, since it would stand in for three others."""
    if sysctl("perf_event_paranoid") > 2:
        pytest.skip("this kernel opens no event without CAP_SYS_ADMIN")
    kept = set(GRANTED) - {*dropped, "CAP_SYS_ADMIN"}
    return ["setpriv", "--no-new-privs", "--bounding-set", spelled(kept)]


def as_ordinary_user(host, *capabilities):
    """A wrapper that runs a copy of the daemon, since the build may be closed to the user."""
    shutil.chown(host.dir, USER)
    return [*without(), "--reuid", USER, "--regid", USER, "--clear-groups",
            "--inh-caps", spelled(capabilities), "--ambient-caps", spelled(capabilities),
            "sh", "-c", 'shift && exec "$0" "$@"', shutil.copy(CACHEMOND, host.dir)]


def refusal(host, wrapper):
    return complaint(execute(*wrapper, *host.daemon_command(), check=False, timeout=30), status=1)


def named_in(text):
    return set(re.findall(r"CAP_\w+", text))


def lacking(host):
    return {subject for kind, subject in host.problems() if kind == "missing_capability"}


def run_a_strangers_deleted_program(host):
    """Only the process's own mapping leads to it, and it stays until the test ends."""
    program = host.compile("private", "NAMED void hidden(void) { burn(100); }\n"
                                      "int main(int argc, char **argv) { hidden(); pause(); }")
    with open(program, "rb") as file:
        program.unlink()
        host.spawn(f"/proc/self/fd/{file.fileno()}", uid=STRANGER, pass_fds=[file.fileno()])
    host.query_until(lambda report: samples_of(report) > 50, "symbol", user=True)
    host.settle()
    return host.query("symbol", user=True)


@pytest.mark.parametrize("dropped", ["CAP_BPF", "CAP_PERFMON", "CAP_SETUID", "CAP_SETGID",
                                     "CAP_CHOWN"])
def test_one_that_it_cannot_start_without_is_named(host, dropped):
    assert named_in(refusal(host, without(dropped))) == {dropped}


@pytest.mark.parametrize("dropped", ["CAP_FOWNER", "CAP_DAC_READ_SEARCH"])
def test_one_that_it_needs_to_take_over_the_state_is_named(host, dropped):
    host.state.mkdir(0o700 if dropped == "CAP_DAC_READ_SEARCH" else 0o755)
    shutil.chown(host.state, STRANGER)
    assert named_in(refusal(host, without(dropped))) == {dropped}


def test_root_with_only_the_two_for_sampling_is_told_of_all_the_rest(host):
    rest = set(GRANTED) - {"CAP_BPF", "CAP_PERFMON", "CAP_SYS_ADMIN"}
    assert named_in(refusal(host, without(*rest))) == rest


@pytest.mark.parametrize("dropped", FOR_FILES)
def test_a_file_is_not_blamed_for_a_capability(host, dropped):
    host.start(wrapper=without(dropped))
    report = run_a_strangers_deleted_program(host)
    message = host.problems()["missing_capability", dropped]
    assert lacking(host) == {dropped} and host.log().count(message) == 1
    assert not samples_of(report, symbol="hidden") and message in report["notes"]
    assert message in host.query("comm", comm="absent")["notes"]
    assert host.query("comm")["notes"] == []
    worst = host.call("status")["names"]["objects"][0]
    assert worst["advice"] == f"the daemon could not reach it, and lacks {dropped}"


def test_without_cap_kill_it_runs_and_says_so(host):
    host.start(wrapper=without("CAP_KILL"))
    assert lacking(host) == {"CAP_KILL"}


def test_cap_syslog_is_named_only_where_it_would_show_the_kernel(host):
    wrapper = without("CAP_SYSLOG")
    hidden = not int(execute(*wrapper, "grep", "-m1", " _stext$", "/proc/kallsyms").stdout[:16], 16)
    host.start(wrapper=wrapper)
    assert lacking(host) == ({"CAP_SYSLOG"} if hidden and sysctl("kptr_restrict") < 2 else set())


def test_cap_sys_admin_stands_in_for_its_parts(host):
    kept = set(GRANTED) - {"CAP_BPF", "CAP_PERFMON", "CAP_CHECKPOINT_RESTORE"}
    host.start(wrapper=["setpriv", "--bounding-set", spelled(kept)])
    assert samples_of(run_a_strangers_deleted_program(host), symbol="hidden") > 50
    assert host.problems() == {}


def test_an_ordinary_user_with_the_capabilities_names_everything(host):
    host.start(wrapper=as_ordinary_user(host, "CAP_BPF", "CAP_PERFMON", "CAP_SYSLOG",
                                        "CAP_SETUID", "CAP_SETGID", *FOR_FILES))
    assert samples_of(run_a_strangers_deleted_program(host), symbol="hidden") > 50
    assert host.problems() == {} and host.database.stat().st_uid == USER


def test_an_ordinary_user_can_start_with_two_and_is_told_of_the_rest(host):
    assert named_in(refusal(host, as_ordinary_user(host, "CAP_BPF"))) == {"CAP_PERFMON"}
    wrapper = as_ordinary_user(host, "CAP_BPF", "CAP_PERFMON")
    host.state.mkdir(0o700)
    assert f"a directory that user {USER} owns" in refusal(host, wrapper)
    os.rmdir(host.state)
    host.start(wrapper=wrapper)
    assert lacking(host) - {"CAP_SYSLOG"} == {"CAP_SETUID", "CAP_SETGID", *FOR_FILES}
    host.run(host.burner("public", 100), uid=STRANGER)
    host.settle()
    assert samples_of(host.query("symbol", symbol="public")) > 50


REFUSE_EVENTS = """
#include <errno.h>
#include <seccomp.h>
int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(REFUSAL), SCMP_SYS(perf_event_open), 0);
    return seccomp_load(filter) ?: execv(argv[1], argv + 1);
}
"""


@pytest.mark.parametrize("code, named", [("EPERM", set()), ("EACCES", {"CAP_SYS_ADMIN"})])
def test_a_refused_event_is_not_blamed_on_a_capability_that_it_has(host, code, named):
    """A container's filter gives EPERM. Debian's kernels give EACCES."""
    said = refusal(host, [host.compile("refuse", REFUSE_EVENTS, f"-DREFUSAL={code}", "-lseccomp")])
    assert named_in(said) == named and ("perf_event_paranoid" if named else "seccomp") in said


def test_a_user_namespace_is_named(host):
    wrapper = ["unshare", "--user", "--map-root-user"]
    if execute(*wrapper, "true", check=False).returncode:
        pytest.skip("user namespaces are not allowed here")
    said = refusal(host, wrapper)
    assert "user namespace" in said and "--userns=host" in said
