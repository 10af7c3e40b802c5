"""The socket's methods for counting, their examples, and cachectl events and topdown."""
import contextlib
import json
import os
import sys
from pathlib import Path

import pytest

from programs import as_user, complaint, execute
from protocol import SOURCE, Refused, conform
from waiting import wait_for

USER = 61403
EXAMPLES = SOURCE / "docs/examples"
DEVICES = Path("/sys/bus/event_source/devices")
HAS_PMU = (DEVICES / "cpu").exists() or any(DEVICES.glob("*/cpus"))
without_pmu = pytest.mark.skipif(HAS_PMU, reason="this host has hardware counters")


@pytest.fixture(scope="module")
def host(shared_host):
    shared_host.start(rate=99)
    return shared_host


def run_example(host, *argv, uid=None):
    environment = {**os.environ, "CACHEMON_SOCKET": str(host.socket)}
    return json.loads(execute(*argv, env=environment, **as_user(uid)).stdout)


def events(host, *words, **options):
    report = host.report("events", *words, **options)
    return ({event["name"]: event for event in report["events"]},
            {event["name"]: event["reason"] for event in report["left_out"]})


def test_the_c_example_counts_only_its_region(host):
    program = host.dir / "count_region"
    execute("gcc", "-O2", "-Wall", "-Werror", EXAMPLES / "count_region.c", "-o", program)
    result = conform("count_stop.result", run_example(host, program, uid=USER)["result"])
    assert 1000 <= result["counts"][0]["value"] <= 1010


def test_the_python_example_counts_only_its_region(host):
    counts = run_example(host, sys.executable, EXAMPLES / "count_region.py")
    assert 1000 <= counts["page-faults"] <= 1050 and counts["task-clock"] > 0


def test_reads_give_the_total_or_what_is_new(host):
    with host.connect() as connection:
        connection.call("count_start", event="task-clock")
        first, more, total = (
            connection.call("count_read", since_last=since_last)["counts"][0]["value"]
            for since_last in (False, True, False))
        assert 0 < first and 0 < more and first + more <= total


def test_a_connection_has_one_count_at_a_time(host):
    with host.connect() as connection:
        for _ in range(2):
            with pytest.raises(Refused, match="count_start"):
                connection.call("count_stop")
            with pytest.raises(Refused, match="unknown event"):
                connection.call("count_start", event="nonsense")
            connection.call("count_start")
            with pytest.raises(Refused, match="count_stop"):
                connection.call("count_start")
            assert connection.call("count_stop")["counts"]


def test_stat_is_a_method_too(host):
    sleeper = host.spawn("sleep", "100")
    report = host.call("stat", pid=sleeper.pid, event="major-faults", **{"for": 0.1})
    assert report["elapsed"] >= 0.1 and report["counts"][0]["event"] == "major-faults"


@pytest.mark.parametrize("method, params", [
    ("stat", {"pid": 1}),
    ("stat", {"pid": 1, "for": -1}),
    ("stat", {"pid": 1, "for": 1e30}),
    ("count_start", {"pid": -1}),
    ("count_start", {"pid": 2**32 + 1}),
    ("count_start", {"pid": 1, "all": True}),
    ("count_start", {"all": True, "on_exec": True}),
    ("count_start", {"event": 7}),
    ("count_start", {"event": ","}),
    ("count_start", {"event": "cs", "topdown": True}),
    ("events", {"for_cpu": "x" * 100}),
])
def test_bad_parameters_are_refused(host, method, params):
    with pytest.raises(Refused) as refused:
        host.call(method, **params)
    assert refused.value.code == -32602


def test_one_user_cannot_take_every_count(host):
    sleeper = host.spawn("sleep", "100", uid=USER)

    def start(connections, uid):
        connection = connections.enter_context(host.connect(uid))
        return connection.call("count_start", pid=sleeper.pid, event="cs")

    def there_is_room():
        with contextlib.suppress(Refused), contextlib.ExitStack() as connections:
            return start(connections, USER)

    with contextlib.ExitStack() as connections:
        with pytest.raises(Refused, match="too many counts"):
            for _ in range(17):
                start(connections, USER)
        assert start(connections, None)
    wait_for("the counts to be given back", there_is_room)


def test_events_says_what_each_can_be_used_for(host):
    works, left_out = events(host, uid=USER)
    assert works["cpu-clock"]["sampled"] and not works["page-faults"]["sampled"]
    assert works["page-faults"]["can_sample"] and works["page-faults"]["can_count"]
    assert not works["mem-wait"]["can_count"] and not works["task-clock"]["can_sample"]
    assert ("llc-miss" in works) != ("llc-miss" in left_out)


@without_pmu
def test_with_no_pmu_every_command_says_so_and_points_to_mem_wait(host):
    assert "no PMU" in events(host)[1]["l1i-miss"]
    for words in (["topdown"], ["topdown", "--", "touch", "ran"],
                  ["stat", "-e", "cs,llc-miss", "--", "touch", "ran"]):
        line = complaint(host.ctl(*words, check=False), 1)
        assert "no PMU" in line and "mem-wait" in line
    assert not (host.dir / "ran").exists()


def test_events_for_other_models(host):
    intel = events(host, "--for-cpu", "GenuineIntel-6-AD")[0]["itlb-miss"]
    assert (intel["config"], intel["config1"], intel["precise"]) == ("0x3c6", "0x14", True)
    amd = events(host, "--for-cpu", "zen4")[0]
    assert amd["llc-miss"]["native"].startswith("LS_") and not amd["llc-miss"]["precise"]
    assert amd["llc-miss:p"]["native"].startswith("IBS") and amd["llc-miss:p"]["precise"]
    assert amd["llc-miss:p"]["counted_as"].startswith("LS_")
    works, left_out = events(host, "--for-cpu", "morello")
    assert works["CAP_LD_SPEC"]["config"] == "0x210" and "hitm" in left_out
    assert events(host, "--for-cpu", "GenuineIntel-6-FE")[0]["llc-miss"]["generic"]
    assert "MEM_LOAD_RETIRED.L3_MISS (0x20d1)" in host.ctl("events", "--for-cpu=skylake").stdout
    assert "not a CPU id" in complaint(host.ctl("events", "--for-cpu=xeon", check=False), 2)


def test_events_tries_the_spellings_that_it_is_given(host):
    assert events(host, "-e", "software/config=2/")[0]["software/config=2/"]["can_count"]
    assert "did you mean" in complaint(host.ctl("events", "-e", "llc-mis", check=False), 2)
