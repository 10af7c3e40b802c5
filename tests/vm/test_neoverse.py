"""events and topdown on a core that is in the catalogue."""
import pytest

pytestmark = pytest.mark.pmu


def test_a_neoverse_is_recognised_and_its_stalls_are_counted(guest):
    out = guest.run("""
        start --events cpu-clock --stacks off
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
