"""What the benchmarks measure with, and the loads that they run."""
import contextlib
import ctypes
import os
import platform
import statistics
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "rig"))

from host import Host, session_members  # noqa: E402

PYTHON = ["/usr/bin/python3", "-c", """
import json, re, zlib
while True:
    text = json.dumps({str(i): [i, i / 7] for i in range(5000)})
    zlib.compress(text.encode()), sorted(json.loads(text)), re.findall(r"[0-9]+7", text)
"""]
SQLITE = ["sqlite3", ":memory:", """
create table t(k integer primary key, v);
insert into t select value, printf('%060d', value * 7919) from generate_series(1, 300000);
create index i on t(v);
select sum(length(v)), count(distinct v) from generate_series(1, 2000000000)
    join t on k = value * 7919 % 300000;
"""]
COMPILER = ["sh", "-c", """
echo '#include <regex>
int main() { return std::regex_match("a", std::regex("a+")); }' > build.cc
while g++ -O2 build.cc -o build.out && ./build.out; [ $? = 1 ]; do :; done
"""]
CPUS = len(os.sched_getaffinity(0))


def spread(values, form=".2f", unit=""):
    """The median, and the range in brackets."""
    return (f"{statistics.median(values):{form}}{unit} "
            f"({min(values):{form}} to {max(values):{form}})")


def show(name, figure):
    print(f"  {name:58}{figure}", flush=True)


def overlap(one, other):
    totals = one.total() or 1, other.total() or 1
    return sum(min(value / totals[0], other[key] / totals[1]) for key, value in one.items())


def cgroup_seconds(group):
    return int((group / "cpu.stat").read_text().split()[1]) / 1e6


def bytes_under(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def fields(path):
    with contextlib.suppress(OSError):
        lines = Path(path).read_text().splitlines()
        return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {}


def descriptors(pids):
    return [fields(path) for pid in pids for path in Path(f"/proc/{pid}").glob("fdinfo/*")]


def memory(pids):
    """Proportional set size, and the BPF maps held, in MB."""
    maps = {info["map_id"]: int(info["memlock"]) for info in descriptors(pids)
            if "map_id" in info and "memlock" in info}
    kib = sum(int(fields(f"/proc/{pid}/smaps_rollup").get("Pss", "0").split()[0]) for pid in pids)
    return kib / 1024, sum(maps.values()) / 2**20


def bpf_work(pids):
    """Seconds in the BPF programs that they hold, and the runs. It needs bpf_timing()."""
    programs = {info["prog_id"]: info for info in descriptors(pids) if "run_cnt" in info}.values()
    return (sum(int(info["run_time_ns"]) for info in programs) / 1e9,
            sum(int(info["run_cnt"]) for info in programs))


@contextlib.contextmanager
def bpf_timing():
    """The kernel times BPF programs for as long as this descriptor is open."""
    bpf, enable_stats = {"x86_64": 321, "aarch64": 280}[platform.machine()], 32
    held = ctypes.CDLL(None).syscall(bpf, enable_stats, ctypes.byref(ctypes.c_int(0)), 4)
    assert held >= 0, "cannot turn on BPF statistics"
    try:
        yield
    finally:
        os.close(held)


class Rig(Host):
    """A host whose daemon and peers each run in an unsampled cgroup, which counts their time."""
    shows_log = False

    def __init__(self):
        super().__init__()
        self.outside = Host()

    def __exit__(self, *failure):
        with self.outside:
            super().__exit__(*failure)

    def start_metered(self, *options, **more):
        (self.outside.cgroup / "daemon").mkdir(exist_ok=True)
        members = self.outside.cgroup / "daemon/cgroup.procs"
        limit = ["--max-cpu", 1] if more.get("rate") == 99 else []  # the defaults go together
        self.start("--interval", "10s", *limit, *options, **more,
                   preexec_fn=lambda: members.write_text("0"))

    def cpu_seconds(self, name="daemon"):
        return cgroup_seconds(self.outside.cgroup / name)

    def daemon_pids(self):
        return session_members(self.daemon.pid)
