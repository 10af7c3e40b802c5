"""Which event a report about data takes, and its advice when that one skids."""
import contextlib
import sqlite3

from programs import complaint

TOUCH = """
NAMED void touch(volatile char *pages) { for (int i = 0; i < 500; i++) pages[i * 4096] = 1; }
int main(void) { touch(mmap(0, 500 * 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)); }
"""


def test_reports_that_need_exact_samples_say_how_to_get_them_on_amd(host):
    host.start(events="cpu-clock,page-faults/period=1/")
    host.run(host.compile("touch", TOUCH))
    host.settle()
    assert host.query("type")["event"]["name"] == "page-faults"
    host.stop()
    # The history is now that of a Zen 4's core counter.
    with contextlib.closing(sqlite3.connect(host.database)) as database, database:
        database.execute("UPDATE event SET name = 'llc-miss', cpu = 'AuthenticAMD-25-11', "
                         "source = 0, precise = 0 WHERE name = 'page-faults'")
    host.start(events="cpu-clock,mem-wait")
    refusal = complaint(host.ctl("types", "--event", "llc-miss", check=False), 2)
    assert "llc-miss:p" in refusal and "--event mem-wait" in refusal
    for words in ["types"], ["annotate", "touch", "--event", "llc-miss"]:
        assert "llc-miss:p" in str(host.report(*words)["notes"])
