"""cachectl stat: exact counts for commands and running processes."""
import json
import os
import shutil
import signal
import subprocess

import pytest

from programs import complaint, execute
from protocol import Refused, conform
from waiting import wait_for

USER, OTHER_USER = 61401, 61402

# "faults N" touches N pages in each of a thread, a child and a grandchild, then exits with 7.
# "faults wait" starts three threads, and each touches 500 pages for each byte of its input.
FAULTS = r"""
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
static sem_t go, done;
static void *touch_pages(void *pages)
{
    long page = sysconf(_SC_PAGESIZE), size = (long)pages * page;
    volatile char *memory = mmap(0, size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long at = 0; at < size; at += page)
        memory[at] = 1;
    munmap((void *)memory, size);
    return 0;
}
static void *serve(void *unused)
{
    for (;; sem_post(&done)) {
        sem_wait(&go);
        touch_pages((void *)500);
    }
}
int main(int argc, char **argv)
{
    void *pages = (void *)atol(argv[1]);
    pthread_t thread;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (argc > 2)
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    if (!strcmp(argv[1], "wait")) {
        sem_init(&go, 0, 0);
        sem_init(&done, 0, 0);
        for (int i = 0; i < 3; i++)
            pthread_create(&thread, 0, serve, 0);
        for (char byte; write(1, "\n", 1) == 1 && read(0, &byte, 1) == 1;) {
            for (int i = 0; i < 3; i++)
                sem_post(&go);
            for (int i = 0; i < 3; i++)
                sem_wait(&done);
        }
        return 0;
    }
    if (!fork()) {
        fork();
        touch_pages(pages);
        wait(0);
        _exit(0);
    }
    pthread_create(&thread, 0, touch_pages, pages);
    pthread_join(thread, 0);
    wait(0);
    return 7;
}
"""


@pytest.fixture(scope="module")
def host(shared_host):
    shared_host.compile("faults", FAULTS)
    shared_host.start(rate=99)
    return shared_host


def reports(text):
    return [conform("stat.result", json.loads(line)) for line in text.splitlines()]


def stat(host, *words, status=0, **options):
    done = host.ctl("stat", "--json", *words, check=False, **options)
    assert done.returncode == status, done.stderr
    return reports(done.stderr)


def values(report):
    return {count["event"]: count["value"] for count in report["counts"]}


def waiting_process(host, *words, **options):
    process = host.spawn(host.dir / "faults", "wait", *words, stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE, bufsize=0, **options)
    process.stdout.readline()
    return process


def fault_1500_times(process):
    process.stdin.write(b"x")
    process.stdout.readline()


def start_stat(host, *words):
    """Returns once it has printed its first interval, and so is counting."""
    client = host.spawn(*host.cachectl(), "stat", "--json", "-I", "20", *words,
                        stderr=subprocess.PIPE, text=True)
    reports(client.stderr.readline())
    return client


@pytest.mark.parametrize("uid", [None, USER])
def test_a_command_is_counted_with_its_threads_and_descendants(host, uid):
    def faults(pages):
        [report] = stat(host, "-e", "page-faults", "--", "./faults", pages, status=7, uid=uid)
        assert report["counts"][0]["state"] == "exact"
        return values(report)["page-faults"]

    assert faults(3001) - faults(1) == pytest.approx(9000, abs=30)


def test_software_counts_agree_with_perf(host):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    events = "page-faults,minor-faults"
    theirs = execute("perf", "stat", "-x,", "-e", events, host.dir / "faults", 4000, check=False)
    [ours] = stat(host, "-e", events, "--", "./faults", 4000, status=7)
    assert list(values(ours).values()) == pytest.approx(
        [int(line.split(",")[0]) for line in theirs.stderr.splitlines()], rel=0.01)


def test_an_ordinary_user_gets_what_the_kernel_does_for_it(host):
    [report] = stat(host, "-e", "cs,task-clock", "--", "sleep", "0.01", uid=USER)
    assert values(report)["cs"] >= 1 and values(report)["task-clock"] > 0


def test_the_command_keeps_its_streams_and_gets_nothing_else(host):
    script = "cat; echo err >&2; ls /proc/$$/fd; grep SigBlk /proc/self/status"
    done = host.ctl("stat", "-o", "counts", "--", "sh", "-c", script, input="in\n")
    assert done.stdout == execute("sh", "-c", script, input="in\n").stdout
    assert done.stderr == "err\n"
    assert "page-faults" in (host.dir / "counts").read_text()


def test_a_dash_for_the_file_is_standard_output(host):
    done = host.ctl("stat", "--json", "-e", "page-faults", "-o", "-", "--", "true")
    assert values(reports(done.stdout)[0])["page-faults"] > 0 and not (host.dir / "-").exists()


def test_the_usual_events_are_counted_or_said_to_be_missing(host):
    [report] = stat(host, "--", "true")
    left_out = {event["name"] for event in report["left_out"]}
    assert {"task-clock", "page-faults"} <= values(report).keys()
    assert {"cycles", "llc-miss"} <= values(report).keys() ^ left_out
    text = host.ctl("stat", "--", "true").stderr
    assert "CPUs busy" in text and all(name in text for name in left_out)


def test_repeats_give_the_mean_and_the_spread(host):
    (host.dir / "pages").write_text("0")
    script = "read n < pages; echo $((n + 1000)) > pages; exec ./faults $n"
    [report] = stat(host, "-r", 3, "-e", "page-faults", "--", "sh", "-c", script, status=7)
    [count] = report["counts"]
    assert report["runs"] == 3
    assert count["value"] - count["min"] == pytest.approx(3000, abs=40)
    assert count["max"] - count["min"] == pytest.approx(6000, abs=40)
    assert count["stddev"] == pytest.approx(3000, abs=40)
    assert "+-" in host.ctl("stat", "-r", 2, "--", "true").stderr


def test_intervals_of_a_running_process_add_up_until_it_ends(host):
    process = waiting_process(host)
    fault_1500_times(process)
    client = start_stat(host, "-e", "page-faults", "--pid", process.pid)
    intervals = []
    for _ in range(2):
        fault_1500_times(process)
        intervals += reports(client.stderr.readline())
    process.stdin.close()
    intervals += reports(client.stderr.read())
    assert client.wait() == 0 and intervals[-1]["ended"]
    assert sum(values(each)["page-faults"] for each in intervals) == pytest.approx(3000, abs=30)


def test_a_sleeping_process_counts_zero_for_the_time_given(host):
    process = waiting_process(host, uid=USER)
    [report] = stat(host, "-e", "major-faults", "--pid", process.pid, "--for", "0.2s", uid=USER)
    assert values(report) == {"major-faults": 0}
    assert report["elapsed"] >= 0.2 and not report["ended"] and not report["notes"]


def test_children_that_were_there_before_are_said_to_be_missing(host):
    parent = host.spawn("sh", "-c", "exec 3<&0; cat <&3 & echo; wait", stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE)
    parent.stdout.readline()
    [report] = stat(host, "-e", "page-faults", "--pid", parent.pid, "--for", "10ms")
    assert "children" in report["notes"][0]
    parent.stdin.close()


def test_all_is_only_what_the_daemon_samples(host):
    process = waiting_process(host)
    with host.connect() as connection:
        try:
            connection.call("count_start", event="page-faults", all=True)
        except Refused as refusal:
            if "no perf_event controller" not in refusal.message:
                raise
            pytest.skip(refusal.message)
        fault_1500_times(process)
        execute(host.dir / "faults", 3000, check=False)
        assert values(connection.call("count_stop"))["page-faults"] == pytest.approx(1500, abs=200)
    assert "only root" in complaint(host.ctl("stat", "-a", uid=USER, check=False), 1)


def test_users_may_count_only_processes_that_they_could_inspect(host):
    def refusal(process):
        return complaint(host.ctl("stat", "-p", process.pid, uid=USER, check=False), 1)

    assert "not yours" in refusal(waiting_process(host))
    assert "not yours" in refusal(waiting_process(host, uid=OTHER_USER))
    assert "protected" in refusal(waiting_process(host, "undumpable", uid=USER))


def test_a_set_user_id_command_is_not_counted_rather_than_zero(host):
    if os.statvfs(host.dir).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    program = host.compile("privileged", "int main(void) { return 0; }")
    os.chown(program, OTHER_USER, OTHER_USER)
    program.chmod(0o4755)
    [report] = stat(host, "-e", "page-faults", "--", program, uid=USER)
    assert values(report) == {"page-faults": None} and "set-user-ID" in report["notes"][0]


def test_pids_are_those_of_the_callers_namespace(host):
    done = execute("unshare", "--pid", "--fork", *host.cachectl(), "stat", "--json",
                   "-e", "page-faults", "--", host.dir / "faults", 1000, check=False)
    assert done.returncode == 7, done.stderr
    assert 3000 < values(reports(done.stderr)[0])["page-faults"] < 3500


def test_a_signal_ends_the_command_and_the_counts_still_come(host):
    client = start_stat(host, "--", "sleep", "100")
    client.terminate()
    assert reports(client.stderr.read())[-1]["ended"]
    assert client.wait() == 128 + signal.SIGTERM


def test_an_interrupt_leaves_a_running_process_alone(host):
    process = waiting_process(host)
    client = start_stat(host, "--pid", process.pid)
    client.terminate()
    assert not reports(client.stderr.read())[-1]["ended"]
    assert client.wait() == 0 and process.poll() is None


def test_a_killed_client_leaves_no_counter_open(host):
    def descriptors():
        return len(os.listdir(f"/proc/{host.daemon.pid}/fd"))

    process = waiting_process(host)
    client = start_stat(host, "-e", "cs,faults,task-clock", "--pid", process.pid)
    during = descriptors()
    client.kill()
    wait_for("the counters to close", lambda: descriptors() <= during - 12)


@pytest.mark.parametrize("words, status, expected", [
    ([], 2, "nothing to count"),
    (["-e", "page-fault", "--", "touch", "ran"], 2, "did you mean 'page-faults'"),
    (["-e", "mem-wait", "--", "touch", "ran"], 1, "cannot be counted"),
    (["-e", "faults/period=5/", "--", "touch", "ran"], 2, "no period"),
    (["-e", ",".join(["cs"] * 49), "--", "touch", "ran"], 2, "48 events"),
    (["-e", "x" * 5000, "--", "touch", "ran"], 2, "too long"),
    (["-o", "missing/counts", "--", "touch", "ran"], 1, "missing/counts"),
    (["--for", "1s", "--", "touch", "ran"], 2, "--for"),
    (["-I", "1", "--", "touch", "ran"], 2, "10 ms"),
    (["-r", "2", "--pid", "1"], 2, "--repeat"),
    (["--pid", "4194305"], 1, "no process 4194305"),
    (["--", "./missing"], 127, "cannot run ./missing"),
    (["--", "./faults.c"], 126, "cannot run"),
])
def test_bad_input_gets_one_line_and_runs_nothing(host, words, status, expected):
    assert expected in complaint(host.ctl("stat", *words, check=False), status)
    assert not (host.dir / "ran").exists()


def test_a_daemon_that_stops_leaves_the_command_running(host):
    script = "read line; echo survived"
    client = host.spawn(*host.cachectl(), "stat", "-I", "20", "--", "sh", "-c", script, text=True,
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    client.stderr.readline()
    assert host.stop() == 0
    host.start(rate=99)
    output, errors = client.communicate("\n")
    assert (client.returncode, output) == (1, "survived\n") and "hung up" in errors
