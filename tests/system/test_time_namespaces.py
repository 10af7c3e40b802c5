"""A time namespace, whether the daemon's, a client's or a program's, changes no time or name."""
import json
import re
import time

import pytest

from jits import compile_jit, with_own_tmp
from naming import Trial, milliseconds
from programs import execute

pytestmark = pytest.mark.skipif(execute("unshare", "--time", "true", check=False).returncode,
                                reason="cannot make a time namespace")

REUSING = """
    jitted *code = jit_compile();
    int dump = jit_open_dump();
    jit_write_load(dump, code, "first");
    jit_run(code, 200);
    jit_write_load(dump, code, "second");
    jit_run(code, 300);"""

# Unlike `unshare --time`, this enters the namespace on every kernel, and stays the same process.
ENTER = """
#include <fcntl.h>
#include <sys/syscall.h>
int main(int argc, char **argv)
{
    const int time_namespace = 0x80;

    if (syscall(SYS_unshare, time_namespace) ||
        dprintf(open("/proc/self/timens_offsets", O_WRONLY | O_CLOEXEC), "%s", argv[1]) < 0 ||
        syscall(SYS_setns, open("/proc/self/ns/time_for_children", O_CLOEXEC), time_namespace))
        return 1;
    execvp(argv[2], argv + 2);
    return 1;
}"""


def shifted(host, monotonic, boottime):
    """Words to put before a command. None sets that clock back to 0, as in a new container."""
    if not (host.dir / "enter").exists():
        host.compile("enter", ENTER)
    if monotonic is None:
        monotonic = -int(time.monotonic())
    if boottime is None:
        boottime = -int(time.clock_gettime(time.CLOCK_BOOTTIME))
    return host.dir / "enter", f"monotonic {monotonic} 0\nboottime {boottime} 5000000\n"


@pytest.mark.parametrize("monotonic, boottime", [(None, 86400), (300 * 86400, None)])
def test_the_daemons(host, monotonic, boottime):
    trial = Trial(host)
    compile_jit(trial, "elder", """
        jitted *code = jit_compile();
        jit_write_line(jit_map_path(), code, "mapped");
        dprintf(1, "ready\\n");
        getchar();
        jit_run(code, 300);""")
    compile_jit(trial, "reusing", REUSING)
    began = time.time()
    elder = trial.hold(*with_own_tmp("./elder"))
    ready = time.time()
    # So that it started before the daemon's boot clock did.
    time.sleep(1.1)
    host.start(wrapper=shifted(host, monotonic, boottime))
    elder.communicate(b"\n")
    trial.run("./reusing")
    trial.expect_eventually({"mapped": 300, "first": 200, "second": 300})
    row, = host.query("process", comm="elder")["rows"]
    assert began - 1.5 < row["started"] < ready + 0.5
    assert milliseconds(host.query("symbol", pid=row["pid"]), symbol="mapped") > 200

    began = time.time()
    host.ctl("record", "--name", "run", "--", host.burner("recorded", 100))
    script = host.ctl("export", "--format", "perf-script", "--record", "run").stdout
    times = [float(stamp) for stamp in re.findall(r" (\d+\.\d+): ", script)]
    assert len(times) > 50 and began < min(times) and max(times) < time.time()
    assert " recorded" in script


@pytest.mark.parametrize("monotonic", [None, 5000])
def test_a_programs(trial, monotonic):
    compile_jit(trial, "reusing", REUSING)
    words = shifted(trial.host, monotonic, 777)
    began = time.time()
    pid = trial.run(*words, "./reusing")
    ended = time.time()
    trial.expect_eventually({"first": 200, "second": 300}, least=0.6)
    row, = trial.host.query("process", pid=pid, comm="reusing")["rows"]
    assert began - 1.5 < row["started"] < ended


def test_a_program_that_keeps_its_clock_apart_from_its_childrens(trial):
    """/proc then hides its clock, so its records count from when they appeared."""
    compile_jit(trial, "parent", """
        if (syscall(SYS_unshare, 0x80) ||
            dprintf(open("/proc/self/timens_offsets", O_WRONLY), "monotonic 9000 0") < 0)
            return 1;""" + REUSING)
    trial.run(*shifted(trial.host, None, 0), "./parent")
    trial.expect_eventually({"first": 200, "second": 300}, least=0.6)


@pytest.mark.parametrize("boottime", [None, 86400])
def test_a_clients(trial, boottime):
    """A pid is looked up among the processes younger than the first of its namespace."""
    host = trial.host
    pid = trial.run(host.burner("sought", 200))
    trial.expect({"sought": 200})
    client = *shifted(host, 86400, boottime), *host.cachectl()
    report = json.loads(execute(*client, "query", "--json", "--pid", pid).stdout)
    assert milliseconds(report, symbol="sought") > 140
