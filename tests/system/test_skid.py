"""An exact leaf has its own callers, though the interrupt that reads the stack comes later.

No software event skids, so the program says in a register what PEBS would have sampled.
"""
import os

import pytest

from faults import altered_bpf
from reports import samples_of
from waiting import wait_for

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86 has exact events")

SCENES = """
#define SPIN_AS(leaf) \\
    __asm__ volatile("mov %0, %%r15; mov $3000000, %%ecx; 1: dec %%ecx; jnz 1b; xor %%r15, %%r15" \\
                     : : "r"(leaf) : "r15", "rcx")
NAMED void same(void) { SPIN_AS(same); }
NAMED void called(void *caller) { SPIN_AS(caller); }
NAMED void calling(void) { called(calling); }
NAMED void returned(void) {}
NAMED void returned_to(void) { returned(); SPIN_AS(returned); }
NAMED void distant(void) {}
NAMED void between(void) { distant(); }
NAMED void far_caller(void) { between(); SPIN_AS(distant); }
int main(void) { for (;;) { same(); calling(); returned_to(); far_caller(); } }
"""


def test_each_leaf_gets_its_true_callers_or_none(host):
    program = host.compile("scenes", SCENES, "-fno-optimize-sibling-calls")
    host.start(env=altered_bpf(host, BPF_LEAF_IN_R15="1"))
    host.spawn(program)
    wait_for("whole stacks", lambda: host.query("stack", symbol="same")["rows"],
             lambda rows: any(not row["truncated"] for row in rows))
    host.ctl("mark", "warm")
    host.query_until(lambda report: samples_of(report, symbol="distant") > 50, "symbol",
                     since="warm")

    def stacks(leaf):
        rows = host.query("stack", symbol=leaf, since="warm")["rows"]
        return [(row["stack"][-3:], row["truncated"]) for row in rows]

    for leaf in "same", "calling":
        (stack, truncated), = stacks(leaf)
        assert stack[1:] == ["main", leaf] and not truncated
    assert stacks("returned") == [(["main", "returned_to", "returned"], False)]
    assert stacks("distant") == [(["distant"], True)]
