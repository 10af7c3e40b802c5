"""Cache events that open and never count, as behind a hypervisor's filter."""
import pytest

from reports import rows_of
from truth import event_of

pytestmark = pytest.mark.pmu

# The emulator has no caches. Once sysfs lists their events, its driver opens them all the same.
SCENARIO = """
    listed=$(echo /sys/bus/event_source/devices/armv8*/events)
    cp -r "$listed" /tmp/listed
    (cd /tmp/listed && touch ll_cache_miss_rd l2d_cache_refill l1i_cache_refill)
    mount --bind /tmp/listed "$listed"
    five=r8,r08,r008,r0008,r00008

    start --stacks off
    cachectl status --json >auto.status
    cachectl events --json >events
    cachectl stat --json -o auto.stat -e $five -- split 50
    query auto.default
    fails auto.asked cachectl query --event llc-miss
    fails user.kernel as user cachectl record --event cycles:k -- true
    as user cachectl record --json --event cycles -- split 50 >user.recorded 2>/dev/null
    stop
    cp daemon.log auto.log

    start --stacks off --events llc-miss,cpu-clock --count-instructions off
    named uncounted split 1500
    await has_state llc-miss dead
    cachectl status | grep -q 'llc-miss is dead'
    cachectl status --json >named.status
    cachectl stat --json -o named.stat -e $five -- split 50
    query named.default --by process
    cachectl top --json -n 1 >named.top
    cachectl record --json -- split 50 >named.recorded 2>/dev/null
    stop
"""


@pytest.fixture(scope="module")
def out(guest):
    return guest.run(SCENARIO, core="neoverse-n1")


def left_out(report):
    return {event["name"]: event["reason"] for event in report["left_out"]}


def states(report):
    return {count["state"] for count in report["counts"]}


def test_auto_leaves_them_out_and_says_so_once(out):
    status = out.json("auto.status")
    assert [event["name"] for event in status["events"]] == ["cpu-clock", "mem-wait"]
    assert left_out(status).keys() == {"llc-miss", "l1i-miss"}
    for name, reason in left_out(status).items():
        assert "counted nothing" in reason and out.text("auto.log").count(name) == 1
    assert out.json("auto.default")["event"]["name"] == "mem-wait"
    assert "counted nothing" in out.text("auto.asked")


def test_they_hold_no_counter(out):
    # Of six, the daemon keeps one for instructions.
    assert states(out.json("auto.stat")) == {"exact"}


def test_events_does_not_offer_them(out):
    events = out.json("events")
    assert "counted nothing" in left_out(events)["l2-miss"]
    assert event_of(events, "instructions")["can_sample"]


def test_one_that_was_named_stays_but_is_not_the_default(out):
    assert event_of(out.json("named.status"), "llc-miss")["state"] == "dead"
    for report in out.json("named.default"), out.json("named.top"):
        assert report["event"]["name"] == "cpu-clock"
        assert any("llc-miss is dead" in note for note in report["notes"])
    assert out.json("named.default")["total"]["samples"]
    assert out.json("named.recorded")["event"] == "cpu-clock"


def test_instructions_can_be_left_uncounted_and_reports_say_so(out):
    assert "count-instructions" in left_out(out.json("named.status"))["instructions:count"]
    # Of six, the daemon keeps one for llc-miss.
    assert states(out.json("named.stat")) == {"exact"}
    report = out.json("named.default")
    assert rows_of(report, comm="uncounted")[0].get("ipc") is None
    assert any("IPC" in note and "count-instructions" in note for note in report["notes"])


def test_a_user_records_hardware_events_in_user_mode_only(out):
    assert "only root" in out.text("user.kernel")
    assert out.json("user.recorded")["report"]["total"]["samples"]
