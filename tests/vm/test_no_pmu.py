"""The BPF programs do their jobs with no counters."""
import pytest

from reports import rows_of, share_of, value_of
from scenes import CHAINS, CUT_CHAINS, check_same_kernel_stacks, check_scene
from truth import assert_true_split

SCENES = [*CHAINS, *CUT_CHAINS]
MODULES = "af_alg", "algif_hash", "rmd160", "md4"

FIRST_BOOT = f"""
    fails refused cachemond --events llc-miss
    start --events auto,minor-faults/period=16/,minor-faults:p/period=16/ --rate 997
    named first split 1000
    for round in 1 2 3; do
        callers library 50
        sleep 1
    done
    for scene in {" ".join(SCENES)}; do
        named $scene callers $scene 100
    done
    chase 400
    insmod /af_alg.ko
    insmod /algif_hash.ko
    insmod /rmd160.ko
    named module digest rmd160 20
    rmmod rmd160
    insmod /md4.ko
    named successor digest md4 40
    settle

    cachectl status --json >status
    query first --event cpu-clock --comm first
    query processes --event cpu-clock --by process
    for scene in {" ".join(SCENES)}; do
        query $scene --event cpu-clock --comm $scene --by stack
    done
    query faults --event minor-faults --comm kernel --kernel --by stack
    query faults.precise --event minor-faults:p --comm kernel --kernel --by stack
    query spent --event cpu-clock --comm chase
    query waited --event mem-wait --comm chase
    query module --event cpu-clock --comm module --kernel
    query successor --event cpu-clock --comm successor --kernel
    stop
    tar -cf state.tar -C / var/lib/cachemon/cachemon.db
"""
SECOND_BOOT = """
    tar -xf /state.tar -C /
    echo 2 >/proc/sys/kernel/kptr_restrict
    start --events cpu-clock --rate 499
    named first split 400
    dd if=/dev/urandom of=/dev/null bs=1M count=8
    settle
    query hidden --comm dd --by address
    query processes --comm first --by process
    query symbols --comm first
    query module --comm module --kernel
    cachectl status >status
"""


@pytest.fixture(scope="module")
def out(guest):
    return guest.run(FIRST_BOOT, pmu=False, date="2030-01-01T00:00:00",
                     files={f"{name}.ko": guest.module(name) for name in MODULES})


@pytest.fixture(scope="module")
def rebooted(guest, out):
    return guest.run(SECOND_BOOT, pmu=False, date="2030-01-01T00:10:00",
                     files={"state.tar": out["state.tar"]})


def test_a_failing_script_fails_its_test(guest):
    with pytest.raises(AssertionError, match="failed in the guest"):
        guest.run("false; true")


def test_hardware_events_are_left_out_or_refused(out):
    assert "llc-miss" in out.text("refused") and len(out.text("refused").splitlines()) == 1
    status = out.json("status")
    assert "hardware" not in {event["source"] for event in status["events"]}
    assert {"llc-miss", "l1i-miss"} <= {event["name"] for event in status["left_out"]}
    assert not any("ipc" in row for row in out.json("processes")["rows"])


def test_the_clock_gets_the_split_right(out):
    assert_true_split(out.json("first"), out.number("first.ns"))


@pytest.mark.parametrize("scene", SCENES)
def test_stacks_without_frame_pointers(out, scene):
    check_scene(scene, out.json(scene))


def test_a_precise_event_has_the_same_stacks(out):
    check_same_kernel_stacks(out.json("faults"), out.json("faults.precise"))


@pytest.mark.pmu
def test_mem_wait_tells_a_wide_chase_from_a_narrow_one(out):
    """This shows the path from a site to a verdict, not where real cores put their samples.

    An emulator has no cache and takes interrupts between blocks, so at the load that heads a loop.
    """
    spent, waited = out.json("spent"), out.json("waited")
    assert value_of(spent, symbol="chase_near") > 0.3e9
    assert value_of(waited, symbol="chase_far") > 0.3 * value_of(spent, symbol="chase_far")
    assert not rows_of(waited, symbol="chase_near")


def test_a_module_loaded_after_the_start_is_named_and_its_successor_too(out):
    assert out.json("module")["rows"][0]["symbol"] == "rmd160_transform"
    successor = [row["symbol"] or "" for row in out.json("successor")["rows"]]
    assert successor[0].startswith("md4_") and not any("rmd160" in name for name in successor)


def test_hidden_kernel_addresses_leave_kernel_time_counted_but_unnamed(rebooted):
    report = rebooted.json("hidden")
    assert share_of(report, object="[kernel]") > 0.8
    assert all(row["symbol"] is None and not row["offset"]
               for row in rows_of(report, object="[kernel]"))
    assert "kptr_restrict" in rebooted.text("status")


def test_history_holds_across_a_reboot(out, rebooted):
    before, after = sorted(rebooted.json("processes")["rows"], key=lambda row: row["started"])
    assert after["started"] - before["started"] == pytest.approx(600, abs=60)
    assert before["value"] == pytest.approx(out.number("first.ns"), rel=0.1)
    assert after["value"] == pytest.approx(rebooted.number("first.ns"), rel=0.1)
    symbols = rebooted.json("symbols")
    major, = rows_of(symbols, symbol="major")
    assert major["value"] == pytest.approx(0.75 * (before["value"] + after["value"]), rel=0.1)
    assert symbols["covered"] < 300, "the time that the machine was down is a gap"
    assert rebooted.json("module")["rows"][0]["symbol"] == "rmd160_transform"
