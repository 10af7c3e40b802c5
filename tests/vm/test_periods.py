"""A counter's period on busy and quiet CPUs, and what its samples may cost."""
import pytest

from reports import rows_of, share_of

pytestmark = pytest.mark.pmu
MAX_HARDWARE_FRAMES = 127


@pytest.fixture(scope="module")
def out(guest):
    return guest.run("""
        on_cpu() { taskset -p $((1 << $1)) $$ >/dev/null; }
        on_cpu 0
        start --events page-faults,instructions:u,cpu-clock --rate 99
        ln -s /bin/refault /tmp/busy
        /tmp/busy 100000000 &
        sleep 1
        on_cpu 1
        named quiet refault 250 20000
        kill $!
        report profile --by comm --symbol touch --event page-faults

        callers deep 300
        settle
        named deep callers deep 500
        report deep --comm deep --symbol leaf --by stack --event instructions:u
        query deep.clock --comm deep --symbol leaf --by stack --event cpu-clock

        dd if=/dev/urandom of=/dev/null bs=1M count=8
        sleep 65
        cachectl mark later
        dd if=/dev/urandom of=/dev/null bs=1M count=8
        report later --comm dd --since later --kernel --event cpu-clock
    """, cpus=2)


def test_a_quiet_cpu_is_sampled_beside_a_busy_one(out):
    """With page faults, since the emulator's counters count the instructions of every CPU."""
    busy, quiet = (rows_of(out.json("profile"), comm=comm)[0] for comm in ("busy", "quiet"))
    assert busy["value"] > 200 * quiet["value"]
    assert quiet["samples"] > 100
    assert quiet["value"] == pytest.approx(250, rel=0.1)


def test_a_counters_sample_walks_fewer_frames_than_a_timers(out):
    assert max(len(row["stack"]) for row in out.json("deep.clock")["rows"]) > 900
    deepest = max(out.json("deep")["rows"], key=lambda row: len(row["stack"]))
    assert len(deepest["stack"]) == MAX_HARDWARE_FRAMES + 1 and deepest["truncated"]


def test_kernel_names_outlast_an_epoch(out):
    assert out.json("later")["total"]["samples"] > 10
    assert share_of(out.json("later"), symbol=None) == 0
