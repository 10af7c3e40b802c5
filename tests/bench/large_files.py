#!/usr/bin/python3
"""Large programs: the inspectors' memory under four reports at once, and what excerpts keep.

It builds a C++ program with about 150 MB of DWARF, plain and compressed. Run it as root.
"""
import argparse
import concurrent.futures
import time
from pathlib import Path

from meters import Rig, fields, show

from programs import execute

TARGET_MB = 512
USERS = 4321, 4322, 4323
# Each copy of the unit has its own names, and a function in which each page faults once.
UNIT = """#include <bits/stdc++.h>
struct page { long head, tail; std::map<std::string, std::vector<int>> *index; };
static inline long peek(page *one) { return *(volatile long *)&one->tail; }
extern "C" NAMED long UNIT_touch(char *at, long count, long step) { long sum = 0;
    for (long i = 0; i < count; i++) sum += peek((page *)(at + i * step));
    return sum; }
extern "C" bool UNIT_match(const char *text) {
    std::unordered_map<std::string, std::set<int>> seen; seen[text].insert(1);
    return std::regex_match(text, std::regex("a+b")); }
"""
MAIN = """int main(int argc, char **argv) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (int round = 0; round < 30; round++, usleep(100000))
        for (unsigned i = 0; i < sizeof(units) / sizeof(*units); i++) {
            char *at = mmap(0, 8 * getpagesize(), 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            units[i](at, 8, getpagesize());
            munmap(at, 8 * getpagesize());
        }
}"""


def build(rig: Rig, megabytes: int) -> Path:
    unit = rig.compile("unit.o", UNIT, "-c", "-fno-gnu-unique", compiler="g++")
    sections = execute("size", "-A", unit).stdout.splitlines()
    debug_bytes = sum(int(line.split()[1]) for line in sections
                      if line.startswith(".debug") and not line.startswith(".debug_str"))
    names = [f"unit{i}" for i in range((megabytes << 20) // debug_bytes)]
    for name in names:
        execute("objcopy", "--remove-section=.group", f"--redefine-sym=UNIT_touch={name}",
                f"--keep-global-symbol={name}", unit, rig.dir / f"{name}.o")
    table = "".join(f"long {name}(char *, long, long);" for name in names) + \
        f"long (*units[])(char *, long, long) = {{ {', '.join(names)} }};"
    return rig.compile("plain", table + MAIN, *(rig.dir / f"{name}.o" for name in names),
                       "-lstdc++", "-lm")


def inspectors(rig: Rig) -> list[int]:
    return [pid for pid in rig.daemon_pids()
            if fields(f"/proc/{pid}/status").get("Name") == "cachemond-insp"]


def inspectors_mb(rig: Rig) -> tuple[float, float]:
    """Their anonymous memory; and with their share of the files that they have mapped."""
    anonymous = proportional = 0
    for pid in inspectors(rig):
        anonymous += int(fields(f"/proc/{pid}/status").get("RssAnon", "0").split()[0])
        proportional += int(fields(f"/proc/{pid}/smaps_rollup").get("Pss", "0").split()[0])
    return anonymous / 1024, proportional / 1024


def ask_four(rig: Rig, program: Path, title: str) -> None:
    """Each is another user's, since one user may run only two at once."""
    chosen = "--object", program, "--event", "page-faults"
    rig.cachectl(USERS[0])

    def lines(uid: int) -> bool:
        return rig.report("query", "--by", "line", *chosen, uid=uid)["rows"][0]["line"] == 3

    def listing(uid: int) -> bool:
        return bool(rig.report("annotate", "unit1", *chosen, uid=uid)["places"])

    def types(uid: int) -> bool:
        return "tail" in str(rig.report("query", "--by", "field", *chosen, uid=uid)["rows"][0])

    def layout(uid: int) -> bool:
        return "tail" in str(rig.report("layout", "page", *chosen, uid=uid)["fields"])

    started, peaks = time.monotonic(), (0.0, 0.0)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        answers = [pool.submit(report, uid)
                   for report, uid in zip((lines, listing, types, layout), (*USERS, 0))]
        while not all(answer.done() for answer in answers):
            peaks = tuple(map(max, peaks, inspectors_mb(rig)))
            time.sleep(0.01)
    right = sum(answer.result() for answer in answers)
    show(title, f"{peaks[0]:.0f} MB (target {TARGET_MB}), {peaks[1]:.0f} MB with mapped files; "
                f"{right} of 4 right in {time.monotonic() - started:.1f} s")


def excerpt_bytes(rig: Rig) -> int:
    return sum(path.stat().st_size for suffix in ("hot", "derived")
               for path in (rig.state / "objects").glob(f"*.{suffix}"))


def await_excerpts(rig: Rig) -> None:
    """The daemon closes the program within three ticks of its last job."""
    quiet_since = time.monotonic()
    while time.monotonic() - quiet_since < 3.5:
        if len(inspectors(rig)) > 1:
            quiet_since = time.monotonic()
        time.sleep(0.05)


def measure(rig: Rig, program: Path) -> None:
    print(f"{program.name}: {program.stat().st_size >> 20} MB", flush=True)
    cpu, kept = rig.cpu_seconds(), excerpt_bytes(rig)
    for process in [rig.spawn(program, uid=uid) for uid in USERS]:
        process.wait()
    await_excerpts(rig)
    aside = program.rename(program.with_suffix(".aside"))
    ask_four(rig, program, "four reports at once, from its excerpts")
    show("its excerpts", f"{(excerpt_bytes(rig) - kept) >> 10} KB; "
                         f"{rig.cpu_seconds() - cpu:.1f} s of the daemon's CPU so far")
    aside.rename(program)
    ask_four(rig, program, "four reports at once, from the file")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=150, help="of debug information")
    with Rig() as rig:
        plain = build(rig, parser.parse_args().megabytes)
        compressed = rig.dir / "compressed"
        execute("objcopy", "--compress-debug-sections", plain, compressed)
        rig.start_metered(events="page-faults/period=1/,cpu-clock", rate=99)
        for program in plain, compressed:
            measure(rig, program)


if __name__ == "__main__":
    main()
