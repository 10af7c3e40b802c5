"""CPUs that come and go, and more of them than the limit on descriptors allows for."""
import pytest

from reports import rows_of
from truth import CYCLES_AN_INSTRUCTION

pytestmark = pytest.mark.pmu
FILLERS = "page-faults,minor-faults,major-faults,context-switches,cpu-migrations,alignment-faults"


@pytest.fixture(scope="module")
def out(guest):
    return guest.run(f"""
        online() {{ echo $2 >/sys/devices/system/cpu/cpu$1/online; }}
        on_cpu() {{ taskset -p $((1 << $1)) $$ >/dev/null; named $2 split 500; }}
        online 3 0
        ulimit -n 64
        start --events instructions/period=1000003/,{FILLERS} --rate 19 --stacks off
        online 3 1
        online 1 0
        sleep 2
        on_cpu 3 late
        online 1 1
        sleep 2
        on_cpu 1 returned
        online 2 0
        online 2 1
        sleep 2
        on_cpu 2 blinked
        settle
        query profile --by process --event instructions
        ls /proc/$daemon/fd | wc -l >descriptors
    """, cpus=4)


@pytest.mark.parametrize("comm", ["late", "returned", "blinked"])
def test_a_cpu_is_sampled_once_it_is_online(out, comm):
    row, = rows_of(out.json("profile"), comm=comm)
    instructions = out.number(f"{comm}.ns") / CYCLES_AN_INSTRUCTION
    assert row["value"] == pytest.approx(instructions, rel=0.15)
    assert row["instructions"] == pytest.approx(row["value"], rel=0.1)


def test_the_limit_on_descriptors_is_raised(out):
    assert out.number("descriptors") > 64
