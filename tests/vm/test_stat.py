"""stat, events and topdown on a real PMU driver, and on a kernel that forbids users to count."""
import pytest

pytestmark = pytest.mark.pmu


def counts(out, name):
    return {count["event"]: count for count in out.json(name)["counts"]}


def test_hardware_counts_are_exact_scaled_or_dead_and_users_get_their_own(guest):
    out = guest.run("""
        cat /proc/sys/kernel/perf_event_paranoid >paranoid
        start --events cpu-clock
        cachectl events --json >events
        cachectl stat --json -o exact -e cycles,instructions,r1234,task-clock -- split 200
        cachectl stat --json -o turns \\
            -e r8,r08,r008,r0008,r00008,r000008,r0000008,r00000008 -- split 200
        as user cachectl stat --json -e instructions,page-faults -- split 200 2>user
        as operator cachectl stat --json -e instructions -- split 200 2>operator
        fails kernel as user cachectl stat -e instructions:k -- true
        fails topdown cachectl topdown -- true
    """)
    exact = counts(out, "exact")
    instructions = exact["instructions"]["value"]
    # The emulator runs an instruction every 4 ns, and its cycle counter counts nanoseconds.
    assert exact["cycles"]["state"] == "exact"
    assert exact["cycles"]["value"] == pytest.approx(exact["task-clock"]["value"], rel=0.02)
    assert exact["cycles"]["value"] == pytest.approx(4 * instructions, rel=0.02)
    assert (exact["r1234"]["state"], exact["r1234"]["value"]) == ("dead", None)

    # Eight spellings of one event, on six counters.
    for count in counts(out, "turns").values():
        assert count["state"] == "scaled" and count["coverage"] == pytest.approx(0.75, abs=0.1)
        assert count["value"] == pytest.approx(instructions, rel=0.05)

    user = counts(out, "user")
    assert out.number("paranoid") == 3
    assert user["instructions"]["user_only"] and user["page-faults"]["value"] > 0
    assert 0.5 * instructions < user["instructions"]["value"] < instructions
    assert not counts(out, "operator")["instructions"]["user_only"]
    assert "only root" in out.text("kernel")

    events = out.json("events")
    cycles = next(event for event in events["events"] if event["name"] == "cycles")
    assert cycles["generic"] and cycles["can_sample"] and cycles["can_count"]
    assert "hitm" in [event["name"] for event in events["left_out"]]
    assert "mem-wait" in out.text("topdown")


def test_a_neoverse_is_recognised_and_its_stalls_are_counted(guest):
    out = guest.run("""
        start --events cpu-clock
        cachectl events --json >events
        cachectl topdown --json -o topdown -- split 100
        cachectl topdown --for 0.1s >bare 2>&1 || true
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        cachectl topdown --for 0.1s >text
        cachectl record --event cpu-clock -- split 100
    """, core="neoverse-n1")
    events = out.json("events")
    cycles = next(event for event in events["events"] if event["name"] == "cycles")
    assert events["model"] == "Neoverse N1" and cycles["native"] == "CPU_CYCLES"
    # The emulator has no caches, and its pipeline never stalls.
    assert "l1d-miss" in [event["name"] for event in events["left_out"]]
    report = out.json("topdown")
    assert [node["name"] for node in report["nodes"]] == ["frontend-bound", "backend-bound"]
    assert report["bottleneck"] is None
    assert report["command"] == "cachectl record --event cpu-clock -- split 100"
    # Linux 6.1 gives a cgroup its perf_event controller only once some controller is enabled.
    assert "no perf_event controller" in out.text("bare") or "backend-bound" in out.text("bare")
    assert out.text("text").splitlines()[-1].split()[:2] == ["cachectl", "query"]
