"""Estimates stay true when the kernel stops a counter or skips BPF, and say what happened."""
import pytest

from truth import assert_true_split, event_of

pytestmark = pytest.mark.pmu
PERIOD = 900001


@pytest.fixture(scope="module")
def out(guest):
    return guest.run(f"""
        start --events cycles/period={PERIOD}/,cpu-cycles,cpu-clock --rate 997 --stacks off
        # The emulator's cycles go on while it idles, which would pass for work out of scope.
        split 1000 >/dev/null
        lookups 5000 >lookups.ns
        split 1000 >/dev/null
        settle
        query skipped --comm lookups --event cycles
        cachectl status --json >skipped.status

        limit_rate 250
        split 1500 >/dev/null
        named limited split 3000
        settle
        query throttled --comm limited --event cycles
        query tuned --comm limited --event cpu-cycles
        query clock --comm limited --event cpu-clock
        cachectl status --json >throttled.status
    """)


def test_samples_that_the_kernel_keeps_from_bpf_are_counted_as_lost(out):
    total = out.json("skipped")["total"]
    overflows = out.number("lookups.ns") / PERIOD
    assert total["samples"] < 0.85 * overflows
    assert total["samples"] + total["lost"] == pytest.approx(overflows, rel=0.1)
    assert event_of(out.json("skipped.status"), "cycles")["lost"] == total["lost"]


def test_throttled_time_is_made_up_for(out):
    used = out.number("limited.ns")
    assert_true_split(out.json("throttled"), used)
    total = out.json("throttled")["total"]
    assert total["samples"] < 0.6 * used / PERIOD
    assert total["coverage"] < 0.9
    assert event_of(out.json("throttled.status"), "cycles")["throttled"]


@pytest.mark.parametrize("report", ["clock", "tuned"])
def test_a_lowered_limit_on_the_rate_is_followed(out, report):
    used, total = out.number("limited.ns"), out.json(report)["total"]
    assert "perf_event_max_sample_rate is 250" in out.text("daemon.log")
    assert 60 < total["samples"] / (used / 1e9) < 180
    assert total["value"] == pytest.approx(used, rel=0.1)


def test_a_lowered_limit_is_explained_once(out):
    assert out.text("daemon.log").count("has fallen from 100000 to 250 for the whole host") == 1
