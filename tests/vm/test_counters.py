"""One daemon on the real PMU driver: alone, sharing its counters, starved of them and paused."""
import pytest

from reports import rows_of
from truth import CYCLES_AN_INSTRUCTION, assert_true_split, event_of

pytestmark = pytest.mark.pmu

SCENARIO = """
    cat /proc/sys/kernel/perf_event_paranoid >paranoid
    start --events cycles/period=1900012/,cpu-clock,r3ff --rate 499 --stacks off
    sleep 2
    named alone split 2000
    relay 1000
    named brief split 20
    settle
    query alone --comm alone --event cycles
    query dead --event r3ff
    query processes --by process --event cpu-clock
    query symbols --by process,symbol --event cpu-clock
    cachectl query --event r3ff >dead.text
    cachectl status --json >alone.status
    cachectl status >alone.text
    cachectl events --json >events
    cachectl record --json --event cycles -- split 500 >recorded 2>recorded.ns
    fails recorded.dead cachectl record --event r1234 -- split 20

    hog 12 &
    sleep 1
    named shared split 3000
    cachectl top --json --event cycles -n 1 >top
    cachectl top --batch --event cycles -n 1 >top.text
    settle
    query shared --comm shared --event cycles
    query shared.process --comm shared --event cycles --by process
    query shared.part --comm shared --event cycles --by process --symbol major
    cachectl query --event cycles --by process >query.text
    cachectl status --json >shared.status
    cachectl status >shared.text
    kill $!

    hog 7 pinned &
    await has_state cycles starved
    settle
    cachectl status --json >starved.status
    query starved --event cycles --since 1s
    cachectl stat --json -o starved.stat -e cycles -- split 20
    fails recorded.starved cachectl record --event cycles -- split 20
    kill $!
    await has_state cycles counting
    cachectl status --json >fed.status

    six=r8,r08,r008,r0008,r00008,r000008
    cachectl stat --json -o crowded -e $six -- split 100
    as operator cachectl pause 1h
    cachectl stat --json -o roomy -e $six -- split 100
    cachectl stat --json -o turns -e $six,r0000008,r00000008 -- split 200
    cachectl stat --json -o exact -e cycles,instructions,r1234,task-clock -- split 200
    as user cachectl stat --json -e instructions,page-faults -- split 200 2>user
    as operator cachectl stat --json -e instructions -- split 20 2>operator
    fails kernel as user cachectl stat -e instructions:k -- true
    fails topdown cachectl topdown -- true
    dd if=/dev/urandom of=/dev/null bs=64M &
    sleep 0.1
    cachectl stat --json -o zero -e instructions:u,instructions:k --pid $! --for 50ms
    kill $!
    fails resume as user cachectl resume
    as operator cachectl resume
    sleep 1
    named resumed split 1000
    settle
    query resumed --comm resumed --event cycles --by process
    stop
"""


@pytest.fixture(scope="module")
def out(guest):
    return guest.run(SCENARIO)


def counts(out, name):
    return {count["event"]: count for count in out.json(name)["counts"]}


def test_cycles_get_the_split_right(out):
    assert_true_split(out.json("alone"), out.number("alone.ns"))
    assert out.json("alone")["event"].items() >= {"source": "hardware", "precise": False}.items()
    cycles = event_of(out.json("alone.status"), "cycles")
    assert cycles["coverage"] > 0.9 and not cycles["multiplexed"] and not cycles["throttled"]
    assert cycles["lost"] < 0.01 * cycles["samples"]


def test_multiplexed_cycles_are_scaled_and_said_to_be(out):
    assert_true_split(out.json("shared"), out.number("shared.ns"))
    cycles = event_of(out.json("shared.status"), "cycles")
    assert cycles["multiplexed"] and cycles["coverage"] < 0.9
    assert "multiplexed" in out.text("shared.text")


def test_an_event_with_no_counter_is_no_data_until_it_has_one_again(out):
    assert event_of(out.json("starved.status"), "cycles")["state"] == "starved"
    assert out.json("starved")["covered"] == 0
    assert counts(out, "starved.stat")["cycles"]["state"] == "not-counted"
    assert "never got a counter" in out.text("recorded.starved")
    assert event_of(out.json("fed.status"), "cycles")["state"] == "counting"


def test_an_event_that_never_counts_is_dead_and_not_zero(out):
    assert event_of(out.json("alone.status"), "r3ff")["state"] == "dead"
    assert event_of(out.json("alone.status"), "cycles")["state"] == "counting"
    assert out.json("dead")["covered"] == 0
    for text in "dead.text", "alone.text", "daemon.log":
        assert "r3ff is dead" in out.text(text)
    assert "r1234 is dead" in out.text("recorded.dead")
    raw = counts(out, "exact")["r1234"]
    assert (raw["state"], raw["value"]) == ("dead", None)


def test_an_event_that_did_not_happen_is_zero_and_not_dead(out):
    inside_one_call = counts(out, "zero")
    assert inside_one_call["instructions:k"]["value"] > 10e6 / CYCLES_AN_INSTRUCTION
    user = inside_one_call["instructions:u"]
    assert (user["state"], user["value"]) == ("exact", 0)


def test_a_recording_of_cycles_has_the_true_total(out):
    total = out.json("recorded")["report"]["total"]
    assert total["value"] == pytest.approx(out.number("recorded.ns"), rel=0.1)


def test_each_process_has_its_own_instructions_and_ipc(out):
    heavy, light, brief = (rows_of(out.json("processes"), comm=comm)[0]
                           for comm in ("heavy", "light", "brief"))
    # Both spend the same in the kernel, so the difference is their own work.
    assert heavy["instructions"] - light["instructions"] == pytest.approx(1000 * 120e3, rel=0.15)
    assert heavy["ipc"] == pytest.approx(1 / CYCLES_AN_INSTRUCTION, rel=0.05)
    assert heavy["per_kilo_instruction"] is None, "time is not a count"
    assert brief["samples"] and brief["ipc"] is None
    assert not any("ipc" in row for row in out.json("symbols")["rows"])


def test_a_sample_inside_a_change_of_task_costs_the_next_task_no_instructions(guest):
    out = guest.run("""
        start --events instructions/period=10000019/,context-switches/period=1/ --stacks off
        named waking naps 100
        report processes --by process --event instructions
    """)
    row, = rows_of(out.json("processes"), comm="waking")
    assert row["instructions"] == pytest.approx(100e6, rel=0.05)


def test_ratios_hold_while_multiplexed(out):
    row, = out.json("shared.process")["rows"]
    instructions = out.number("shared.ns") / CYCLES_AN_INSTRUCTION
    assert row["instructions"] == pytest.approx(instructions, rel=0.1)
    for row in row, rows_of(out.json("top"), comm="shared")[0]:
        assert row["ipc"] == pytest.approx(1 / CYCLES_AN_INSTRUCTION, rel=0.05)
        assert row["per_kilo_instruction"] == pytest.approx(1000 * CYCLES_AN_INSTRUCTION, rel=0.15)
    assert "IPC" in out.text("top.text") and "IPC" in out.text("query.text")
    assert out.json("shared.part")["rows"][0].get("per_kilo_instruction") is None


def test_a_pause_hands_back_the_counters(out):
    assert {count["state"] for count in counts(out, "crowded").values()} == {"scaled"}
    assert {count["state"] for count in counts(out, "roomy").values()} == {"exact"}
    assert "cachemon" in out.text("resume")
    row, = out.json("resumed")["rows"]
    assert row["value"] == pytest.approx(out.number("resumed.ns"), rel=0.1)
    assert row["instructions"] == pytest.approx(row["value"] / CYCLES_AN_INSTRUCTION, rel=0.1)


def test_stat_is_exact_or_scaled(out):
    exact = counts(out, "exact")
    instructions = exact["instructions"]["value"]
    assert exact["cycles"]["state"] == "exact"
    assert exact["cycles"]["value"] == pytest.approx(exact["task-clock"]["value"], rel=0.02)
    assert exact["cycles"]["value"] == pytest.approx(CYCLES_AN_INSTRUCTION * instructions, rel=0.02)
    # Eight spellings of one event, on six counters.
    for count in counts(out, "turns").values():
        assert count["state"] == "scaled" and count["coverage"] == pytest.approx(0.75, abs=0.1)
        assert count["value"] == pytest.approx(instructions, rel=0.05)


def test_users_count_their_own_user_mode_on_a_kernel_that_forbids_them(out):
    user, whole = counts(out, "user"), counts(out, "exact")["instructions"]["value"]
    assert out.number("paranoid") == 3
    assert user["instructions"]["user_only"] and user["page-faults"]["value"] > 0
    assert 0.5 * whole < user["instructions"]["value"] < whole
    assert not counts(out, "operator")["instructions"]["user_only"]
    assert "only root" in out.text("kernel")


def test_an_unknown_core_gets_generic_events_and_no_topdown(out):
    events = out.json("events")
    cycles = event_of(events, "cycles")
    assert cycles["generic"] and cycles["can_sample"] and cycles["can_count"]
    assert "hitm" in [event["name"] for event in events["left_out"]]
    assert "mem-wait" in out.text("topdown")
