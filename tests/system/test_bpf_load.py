"""What the daemon does on a kernel that it cannot use, or that refuses some of its BPF code."""
import os

import pytest

from faults import altered_bpf
from programs import complaint, execute
from protocol import Refused
from reports import samples_of

VERDICT = "unknown#9999"


def refusal(host, *options, wrapper=(), **keywords):
    return complaint(execute(*wrapper, *host.daemon_command(*options), check=False, **keywords))


def start_without(host, functions, events="cpu-clock,mem-wait"):
    """Returns the status and the one problem, once a workload has been sampled and named."""
    program = host.burner("work", 200)
    host.start(events=events, env=altered_bpf(host, BPF_BREAK=functions))
    host.run(program)
    host.settle()
    assert samples_of(host.query("symbol", event="cpu-clock"), symbol="work") > 100
    problem = host.problems()["bpf_part_refused", None]
    assert VERDICT in problem and problem in host.log()
    return host.call("status"), problem


def test_a_refused_program_is_blamed_in_the_verifiers_words(host):
    said = refusal(host, env=altered_bpf(host, BPF_BREAK="process_announce"))
    assert VERDICT in said and "6.1" not in said


def test_it_runs_without_stacks(host):
    status, problem = start_without(host, "user_stack_follow")
    assert "without call stacks, " in problem and status["stacks"] is False
    assert [event["name"] for event in status["events"]] == ["cpu-clock", "mem-wait"]
    assert problem in host.query("stack", event="cpu-clock")["notes"]
    assert host.ctl("record", "--", "true").returncode == 0


@pytest.mark.parametrize("events", ["mem-wait,page-faults,cpu-clock", "mem-wait"])
def test_it_runs_without_mem_wait_and_does_not_show_that_as_zero(host, events):
    status, problem = start_without(host, "probe_access", events)
    assert "without mem-wait, " in problem and status["stacks"] is True
    assert "mem-wait" not in [event["name"] for event in status["events"]]
    assert host.query("symbol")["event"]["name"] != "mem-wait"
    with pytest.raises(Refused, match=VERDICT):
        host.call("query", event="mem-wait")


def test_it_runs_without_several_parts(host):
    status, problem = start_without(host, "on_recorded_sample user_stack_guess")
    assert "without call stacks and `cachectl record`, " in problem
    assert "kernel refused" in complaint(host.ctl("record", "--", "true", check=False))


def test_a_kernel_is_refused_by_its_version_unless_that_is_overridden(host):
    as_2_6 = "setarch", os.uname().machine, "--uname-2.6"
    said = refusal(host, wrapper=as_2_6)
    assert "this is Linux 2.6." in said and "--ignore-kernel-version" in said
    assert host.start("--ignore-kernel-version", "on", wrapper=as_2_6)["stacks"]
