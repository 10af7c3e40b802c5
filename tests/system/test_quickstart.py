"""./quickstart, inside a PID namespace, where it samples nothing but its own."""
import os
import re

import pytest

from programs import BUILD, complaint, execute
from protocol import SOURCE

QUICKSTART = SOURCE / "quickstart"
CONTAINED = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c",
             'trap : INT; "$0"; echo "ended with $?, leaving" /proc/[0-9]* $(ls "$TMPDIR")',
             QUICKSTART]
CLEAN_END = "ended with 0, leaving /proc/1$"


@pytest.fixture
def scratch(host):
    if BUILD != SOURCE / "build":
        pytest.skip("quickstart would make a second build")
    (host.dir / "tmp").mkdir()
    return host.dir / "tmp"


def test_with_no_terminal_it_reports_the_hostile_function(scratch):
    printed = execute(*CONTAINED, env={**os.environ, "TMPDIR": str(scratch)}, timeout=600).stdout
    assert re.match("(llc-miss|mem-wait): ", printed), printed
    assert re.search(f"SYMBOL\n.* cache_hostile\n(.*\n)*{CLEAN_END}", printed), printed
    assert re.search(r"\n1\. .*\n +Code +cache_hostile in cache_demo", printed), printed


def test_with_a_terminal_it_opens_top(scratch, screen):
    screen.open(*CONTAINED, TMPDIR=scratch)
    screen.expect(r"COMMAND\n.* \d+ +cache_demo$")
    screen.press("Enter")
    screen.expect("SYMBOL\n.* cache_hostile$")
    screen.press("q")
    screen.expect("Code +cache_hostile in cache_demo")
    screen.expect(CLEAN_END)


def test_an_interrupt_leaves_nothing_behind(scratch, screen):
    screen.open(*CONTAINED, TMPDIR=scratch)
    screen.expect("starting a private daemon")
    screen.press("C-c")
    screen.expect(r"ended with \d+, leaving /proc/1$")


def test_a_mistake_gets_one_line():
    assert "chekc" in complaint(execute(QUICKSTART, "chekc", check=False), status=2)
