"""Which CPUs and cgroup are sampled, and that timers keep step with no program."""
import os

import pytest

from programs import complaint, execute
from reports import samples_of, share_of
from waiting import wait_for

TICKER = """
static inline int is_early(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_nsec % ROUND_NS < ROUND_NS / 2;
}
#define WHILE(test) while (test) for (int i = 0; i < 10000; i++) __asm__ volatile("")
NAMED void early(void) { WHILE(is_early()); }
NAMED void late(void) { WHILE(!is_early()); }
int main(void) { for (;;) { early(); late(); } }
"""
CPUS = sorted(os.sched_getaffinity(0))


def assert_evenly_split(report):
    early, late = (share_of(report, symbol=name) for name in ("early", "late"))
    assert early / (early + late) == pytest.approx(0.5, abs=0.15)


def test_a_program_that_repeats_at_the_rate_is_seen_whole(host):
    program = host.compile("ticker", TICKER, "-DROUND_NS=4000000")
    host.start(rate=250)
    host.spawn("taskset", "-c", CPUS[0], program)
    assert_evenly_split(host.query_until(
        lambda report: samples_of(report, symbol="early") + samples_of(report, symbol="late") > 600,
        "symbol"))


def test_the_timer_takes_new_periods_near_the_rate(host):
    program = host.burner("work", 100000)
    host.start(rate=99)
    host.spawn("taskset", "-c", CPUS[0], program)

    def periods(report):
        return {row["value"] // row["samples"] for row in report["rows"] if row["samples"]}

    total = host.query_until(lambda report: len(periods(report)) > 2, "time")["total"]
    assert total["value"] / total["samples"] == pytest.approx(1e9 / 99, rel=0.08)


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_only_the_listed_cpus_are_sampled(host):
    sampled, spared = host.burner("sampled", 300), host.burner("spared", 300)
    host.start("--cpus", f"{CPUS[1]}, 8000-8100")
    host.run("taskset", "-c", CPUS[1], sampled)
    host.run("taskset", "-c", CPUS[0], spared)
    host.settle()
    report = host.query("symbol")
    assert samples_of(report, symbol="sampled") > 200 and not samples_of(report, symbol="spared")
    assert f"only the CPUs of --cpus {CPUS[1]},8000-8100." in str(report["notes"])
    event, = host.call("status")["events"]
    assert event["state"] == "counting" and event["coverage"] > 0.95


@pytest.mark.parametrize("cpus, said", [("8000", "none of 8000 is online"), ("3-1", "rising"),
                                        ("0,x", "such as 0-7,16"), ("-1", "such as"),
                                        ("99999", "up to 8191")])
def test_a_bad_list_of_cpus_is_refused(host, cpus, said):
    assert said in complaint(execute(*host.daemon_command("--cpus", cpus), check=False))


def test_a_cgroup_that_is_made_again_is_followed(host):
    """As when the service that it belongs to is restarted."""
    program = host.burner("restarted", 200)
    host.start()
    host.cgroup.rmdir()
    try:
        said = wait_for("the problem", host.problems)["cgroup_lost", None]
    finally:
        host.cgroup.mkdir()
    assert str(host.cgroup) in said and said in host.log()
    wait_for("the problem to end", lambda: not host.problems())
    host.run(program)
    host.settle()
    assert samples_of(host.query("symbol"), symbol="restarted") > 100
