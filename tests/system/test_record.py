"""A closer look at one program, kept apart from the always-on history."""
import json
import os
import pty
import re
import select
import signal
import subprocess

import pytest

from programs import complaint
from protocol import Refused
from reports import rows_of, samples_of, share_of, value_of
from waiting import wait_for

FAMILY = """
#include <pthread.h>
#include <sys/wait.h>
NAMED void *in_thread(void *unused) { burn(100); return unused; }
NAMED void in_child(void) { burn(100); }
NAMED void in_main(void) { burn(200); }
int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    if (!fork()) { in_child(); _exit(0); }
    in_main();
    pthread_join(thread, NULL);
    wait(NULL);
    return 3;
}"""
# The last thread to get its events starts another, once the collector is seen to be opening them.
LATECOMER = """
#include <pthread.h>
static void *idle(void *unused) { pause(); return unused; }
NAMED void *latecomer(void *unused) { burn(600000); return unused; }
static void *watch(void *descriptor) {
    /* Opening takes a few milliseconds, so this cannot wait its turn for a CPU. */
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 1 });
    puts("ready");
    fflush(stdout);
    while (access(descriptor, F_OK)) usleep(100);
    pthread_create(&(pthread_t){ 0 }, NULL, latecomer, NULL);
    return idle(NULL);
}
int main(int count, char **words) {
    for (int i = 0; i < 400; i++) pthread_create(&(pthread_t){ 0 }, NULL, idle, NULL);
    pthread_create(&(pthread_t){ 0 }, NULL, watch, words[1]);
    pause();
}"""
USER = 4242


def record(host, *words, uid=None, stderr=subprocess.PIPE, **options):
    """cachectl inside the sampled cgroup, so that the always-on events see its command too."""
    return host.spawn(*host.cachectl(uid), "record", *words, uid=uid, stdout=subprocess.PIPE,
                      stderr=stderr, text=True, **options)


def names(host, uid=None):
    return [recording["name"] for recording in host.call("recordings", uid=uid)["recordings"]]


@pytest.fixture(scope="module")
def daemon(shared_host):
    shared_host.start(events="cpu-clock", rate=199)
    shared_host.endless = shared_host.burner("endless", 600000)
    return shared_host


def test_a_command_its_threads_and_children_at_the_higher_rate(daemon):
    client = record(daemon, "--name", "family", "--rate", 4000, "--",
                    daemon.compile("family", FAMILY))
    printed, _ = client.communicate(timeout=60)
    assert client.returncode == 3 and "in_main" in printed and "--record 'family'" in printed
    report = daemon.query("symbol", record="family")
    for function, ms in ("in_main", 200), ("in_thread", 100), ("in_child", 100):
        assert value_of(report, symbol=function) == pytest.approx(ms * 1e6, rel=0.2)
    assert samples_of(report, symbol="in_main") == pytest.approx(800, rel=0.2)

    daemon.settle()
    always_on = daemon.query("comm", comm="family")["total"]
    assert always_on["samples"] * 1e9 / 199 == pytest.approx(always_on["value"], rel=0.05)
    assert always_on["value"] == pytest.approx(400e6, rel=0.4)


def test_only_the_target_is_recorded_for_the_time_given(daemon):
    target, bystander = daemon.spawn(daemon.endless), daemon.spawn(daemon.endless)
    result = daemon.report("record", "--pid", target.pid, "--for", "0.5s", "--by", "process")
    bystander.kill()
    target.kill()
    assert result["ended"] == "time" and 0.5 <= result["seconds"] < 1
    assert share_of(result["report"], pid=target.pid) == 1
    assert daemon.query("process", record="last")["rows"] == result["report"]["rows"]


def test_an_event_that_the_daemon_does_not_sample(daemon):
    toucher = daemon.compile("toucher", """
        NAMED void touch(volatile char *p) { for (long i = 0; i < 1500; i++) p[i * 4096] = 1; }
        int main(void) {
            prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
            touch(mmap(0, 1500 * 4096L, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        }""")
    done = daemon.ctl("record", "--json", "-e", "page-faults/period=1/", "--", toucher)
    assert value_of(json.loads(done.stdout)["report"], symbol="touch") == 1500


def test_reports_with_a_column_for_each_event_show_a_recordings_own(host):
    toucher = host.compile("toucher", """
        struct page { long first; char rest[4088]; };
        NAMED void touch(struct page *p) { for (int i = 0; i < 500; i++) p[i].first = 1; burn(50); }
        int main(void) {
            prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
            touch(mmap(0, 500 * 4096L, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        }""")
    host.start(events="cpu-clock,mem-wait")
    host.ctl("record", "-e", "page-faults/period=1/", "--", toucher)
    last = "--record", "last", "--object", toucher
    assert re.search(r"^page-faults +cpu-clock$", host.ctl("annotate", "touch", *last).stdout, re.M)
    assert re.search(r" 500 .* struct page$", host.ctl("types", *last).stdout, re.M)
    assert re.search(r" 500 .* first;$", host.ctl("layout", "page", *last).stdout, re.M)


def test_an_empty_report_of_a_recording_does_not_blame_the_daemons_cgroup(daemon):
    daemon.ctl("record", "--", daemon.burner("outside", 50))
    assert daemon.query("symbol", record="last", symbol="outside")["rows"]
    notes = daemon.query("symbol", record="last", symbol="absent")["notes"]
    assert notes and not any("only the cgroup" in note for note in notes)


def test_two_recordings_are_sides_of_a_diff(daemon):
    for name in "first", "second":
        daemon.ctl("record", "--name", name, "--", daemon.burner(name, 100))
    rows = daemon.report("diff", "--base", "first", "--target", "second")
    assert rows_of(rows, symbol="second", significant=True, base_rate=0)
    assert rows_of(rows, symbol="first", significant=True, target_rate=0)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_it_ends_with_its_client_and_keeps_what_it_has(daemon, ending):
    target = daemon.spawn(daemon.endless)
    screen, terminal = pty.openpty()
    client = record(daemon, "--pid", target.pid, "--for", "5m", "--name", ending.name,
                    stderr=terminal)
    wait_for("its progress", lambda: select.select([screen], [], [], 0)[0] and
             re.search(rb"\d{3} samples", os.read(screen, 4096)))
    client.send_signal(ending)
    wait_for("it to be stored", lambda: ending.name in names(daemon))
    target.kill()
    assert share_of(daemon.query("symbol", record=ending.name), symbol="endless") > 0.9
    assert ending == signal.SIGKILL or "endless" in client.communicate(timeout=60)[0]
    os.close(screen)
    os.close(terminal)


def test_a_thread_that_starts_while_the_events_are_opened_is_sampled(daemon):
    descriptors = f"/proc/{daemon.daemon.pid}/fd"
    unused = max(map(int, os.listdir(descriptors))) + 20
    target = daemon.spawn(daemon.compile("late", LATECOMER), f"{descriptors}/{unused}",
                          stdout=subprocess.PIPE)
    target.stdout.readline()
    recorded = daemon.report("record", "--pid", target.pid, "--for", "1s")
    target.kill()
    assert samples_of(recorded["report"], symbol="latecomer") and not recorded["may_miss_threads"]


def test_progress_is_told_as_it_goes(daemon):
    target = daemon.spawn(daemon.endless)
    with daemon.connect() as connection:
        connection.call("record", pid=target.pid, **{"for": 1.2})
    target.kill()
    counts = [told["params"]["samples"] for told in connection.notifications]
    assert counts[0] == 0 < counts[-1]


def test_a_user_records_their_own_process_and_sees_no_other(daemon):
    theirs = daemon.spawn(daemon.endless)
    daemon.ctl("record", "--name", "roots", "--pid", theirs.pid, "--for", "0.1s")
    with pytest.raises(Refused) as refusal:
        daemon.call("record", uid=USER, pid=theirs.pid)
    theirs.kill()
    assert refusal.value.code == -32001
    daemon.ctl("record", "--name", "mine", "--", daemon.burner("mine", 100), uid=USER)
    assert names(daemon, USER) == ["mine"]
    mine = daemon.query("symbol", record="mine", uid=USER)
    assert share_of(mine, symbol="mine") > 0.9 and not rows_of(mine, object="[kernel]")
    assert not daemon.query("symbol", record="roots", uid=USER)["rows"]


@pytest.mark.parametrize("words, cause", [
    ([], "--pid N or -- COMMAND"),
    (["--rate", 50000, "--", "true"], "1 to 10000"),
    (["--for", "2h", "--", "true"], "10 minutes"),
    (["--name", "5m", "--", "true"], "would read as a time"),
    (["-e", "nonesuch", "--", "true"], "nonesuch"),
    (["-e", "mem-wait", "--", "true"], "--events"),
    (["--call-graph", "lbr", "--", "true"], "needs a hardware event"),
    (["--pid", 2**22 + 1], "4194305"),
    (["--", "./nonesuch"], "nonesuch"),
])
def test_what_cannot_be_recorded_is_explained(daemon, words, cause):
    assert cause in complaint(daemon.ctl("record", *words, check=False))


def test_mem_wait_is_recorded_and_outlives_the_daemon(host):
    chase = host.compile("chase", """
        NAMED void **chase(void **p) { for (int i = 0; i < 10000; i++) p = *p; return p; }
        int main(void) {
            size_t count = 1 << 24;
            void **cells = malloc(count * sizeof(*cells)), **at = cells;
            for (size_t i = 0; i < count; i++) cells[i] = &cells[(i * 1664525 + 12345) % count];
            WHILE_CPU_MS(800) at = chase(at);
            return !at;
        }""")
    host.start(events="mem-wait", rate=19)
    host.ctl("record", "--name", "chase", "-e", "Mem_Wait", "--", chase)
    assert host.stop() == 0
    host.start()
    waited = host.query("symbol", record="chase")
    spent = host.query("symbol", record="chase", event="cpu-clock")
    assert waited["event"]["source"] == "estimate"
    assert 0.7 < value_of(waited, symbol="chase") / value_of(spent, symbol="chase") <= 1
