"""Stacks through code with no frame pointers, and the two trees that show them."""
import shutil

import pytest

from programs import complaint, execute
from protocol import SOURCE
from scenes import CHAINS, CUT_CHAINS, check_same_kernel_stacks, check_scene, holds, whole_share
from waiting import wait_for

TWO_PATHS = """
NAMED void work(int ms) { burn(ms); }
NAMED void shared(int ms) { work(ms); }
NAMED void often(void) { shared(30); }
NAMED void seldom(void) { shared(10); burn(10); }
int main(int n, char **words) { for (int i = atoi(words[1]); i; i--) { often(); seldom(); } }
"""
GO = """package main
var sink int
//go:noinline
func leaf() { for i := 0; i < 100000; i++ { sink += i } }
//go:noinline
func middle() { leaf(); sink++ }
func main() { for { middle() } }
"""


def until_whole(host, *argv, frames):
    """Runs a program until there is a whole stack with these frames, and so its tables are in."""
    process = host.spawn(*argv)
    wait_for("whole stacks", lambda: host.query("stack")["rows"],
             lambda rows: any(not row["truncated"] and holds(row, *frames) for row in rows))
    process.kill()
    process.wait()


@pytest.fixture(scope="module")
def played(shared_host):
    """The pid of each scene, played once the tables were in."""
    host = shared_host
    callers = host.compile("callers", SOURCE / "tests/vm/workloads/callers.c")
    paths = host.compile("paths", TWO_PATHS,
                         "-fomit-frame-pointer", "-fno-optimize-sibling-calls")
    host.start()
    until_whole(host, callers, "library", 40000, frames=["compare"])
    until_whole(host, paths, 1000, frames=["often"])
    pids = {scene: host.run(callers, scene, 200) for scene in [*CHAINS, *CUT_CHAINS]}
    pids["paths"] = host.run(paths, 10)
    host.settle()
    return pids


@pytest.mark.parametrize("scene", [*CHAINS, *CUT_CHAINS])
def test_scene(shared_host, played, scene):
    check_scene(scene, shared_host.query("stack", pid=played[scene]))


def test_the_vdso_is_unwound(shared_host, played):
    report = shared_host.query("stack", pid=played["vdso"], object="[vdso]")
    assert whole_share(report["rows"], "_start", "main", "vdso") > 0.97


def paths_of(report):
    """Each row by the names that lead to it from its root."""
    path, found = [], {}
    for row in report["rows"]:
        assert row["depth"] <= len(path)
        path[row["depth"]:] = ["[truncated]" if row.get("truncated") else row["symbol"]]
        found[tuple(path)] = row
    return found


def test_callers_lead_outward_from_the_sampled_function(shared_host, played):
    report = shared_host.report("query", "--callers", "--pid", played["paths"], "--symbol", "work")
    rows = paths_of(report)
    assert rows["work",]["value"] == report["total"]["value"]
    assert rows["work", "shared", "often", "main"]["share"] == pytest.approx(0.75, abs=0.1)
    assert rows["work", "shared", "seldom", "main"]["share"] == pytest.approx(0.25, abs=0.1)


def test_a_calltree_has_self_and_total(shared_host, played):
    report = shared_host.report("query", "--calltree", "--pid", played["paths"], "--limit", 0)
    assert sum(row["self_samples"] for row in report["rows"]) == report["total"]["samples"]
    assert sum(r["value"] for r in report["rows"] if not r["depth"]) == report["total"]["value"]
    seldom = next(row for row in report["rows"] if row["symbol"] == "seldom")
    assert seldom["share"] == pytest.approx(0.4, abs=0.1)
    assert seldom["self_value"] / seldom["value"] == pytest.approx(0.5, abs=0.15)


def test_a_limit_keeps_the_largest_part_of_a_tree(shared_host, played):
    report = shared_host.report("query", "--callers", "--pid", played["paths"], "--limit", 3)
    assert list(paths_of(report)) == [("work",), ("work", "shared"), ("work", "shared", "often")]
    assert report["more_rows"]


def test_trees_are_drawn_and_show_where_stacks_are_cut(shared_host, played):
    def drawn(*words):
        lines = shared_host.ctl("query", *words, env={"LC_ALL": "C"}).stdout.splitlines()
        title = next(line for line in lines if "FUNCTION" in line)
        return [line[title.index("FUNCTION"):] for line in lines[lines.index(title) + 1:]]

    assert drawn("--callers", "--pid", played["paths"], "--symbol", "work")[:4] == [
        "work", "`- shared", "   |- often", "   |  main"]
    cut = "--pid", played["undescribed"], "--symbol", "leaf"
    assert drawn("--callers", *cut) == ["leaf", "`- bare", "   [truncated]"]
    assert drawn("--calltree", *cut) == ["[truncated]", "`- bare", "   leaf"]


@pytest.mark.parametrize("words", [("--callers", "--calltree"), ("--callers", "--by", "comm")])
def test_a_tree_takes_no_other_view(shared_host, played, words):
    assert words[1] in complaint(shared_host.ctl("query", *words, check=False), status=2)


def test_a_precise_event_has_the_same_stacks(host):
    """The kernel hands BPF the frames of such an event, as of PEBS, in another form."""
    callers = host.compile("callers", SOURCE / "tests/vm/workloads/callers.c")
    host.start(events="page-faults/period=1/,page-faults:p/period=1/")
    pid = host.run(callers, "kernel", 10)
    host.settle()
    check_same_kernel_stacks(*(host.query("stack", pid=pid, event=event, kernel=True)
                               for event in ("page-faults", "page-faults:p")))


def test_stripped_go(host):
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    (host.dir / "main.go").write_text(GO)
    execute("go", "build", "-ldflags=-s", "main.go", cwd=host.dir)
    host.start()
    until_whole(host, host.dir / "main", frames=["runtime.main", "main.middle", "main.leaf"])


def bulky(host, name, rows, *flags, framed=False):
    """A program with a table of about four bytes times `rows`, that spins in its own `name`."""
    if execute("uname", "-m").stdout.strip() != "x86_64":
        pytest.skip("the filler is x86 code")
    # DWARF by hand, as an assembler would take seconds: each byte of code changes the frame.
    pair = bytes([0x41, 0x0c, 6 if framed else 7, 24, 0x41, 0x0c, 7, 8])
    (host.dir / f"{name}.cfi").write_bytes(pair * (rows // 2))
    filler = (f".text; filler: .skip {rows}; .section .debug_frame;"
              ".long 12, -1; .byte 1, 0, 1, 0x78, 16, 0x90, 1, 0;"
              f'.long 1f - 0f; 0: .long 0; .quad filler, {rows};'
              f'.incbin \\"{host.dir / name}.cfi\\"; 1: .text')
    return host.compile(name, f'__asm__("{filler}");\n'
                              f"NAMED void {name}(int ms) {{ burn(ms); }}\n"
                              f"int main(int n, char **words) {{ {name}(atoi(words[1])); }}\n",
                        "-g0", f"-f{'no-' if framed else ''}omit-frame-pointer", *flags)


def test_a_full_pool_costs_only_callers_until_a_table_is_idle(host):
    first = bulky(host, "first", 1200000)
    second = bulky(host, "second", 1200010)
    framed = bulky(host, "framed", 1200020, framed=True)
    copy = host.dir / "copy"
    shutil.copy(first, copy)
    host.start(rate=199)
    holder = host.spawn("nice", first, 600000)
    until_whole(host, first, 600000, frames=["main", "first"])

    crowded = host.run(second, 600)
    wait_for("the pool to be full", lambda: "no room" in host.log())
    host.settle()
    report = host.query("stack", pid=crowded, symbol="second")
    assert report["total"]["samples"] > 60
    assert [(row["stack"], row["truncated"]) for row in report["rows"]] == [(["second"], True)]

    # A copy shares the table that is there, and frame pointers need none.
    for program, name in (copy, "first"), (framed, "framed"):
        process = host.spawn(program, 600000)
        host.query_until(lambda report: any(holds(r, "main", name) for r in report["rows"]),
                         "stack", comm=program.name)
        process.kill()

    holder.kill()
    until_whole(host, second, 600000, frames=["main", "second"])


def test_a_small_table_in_the_middle_of_the_pool_moves_aside_for_a_large_one(host):
    first, small, second = (bulky(host, name, rows, "-static") for name, rows in
                            [("first", 1200000), ("small", 1000), ("second", 1300000)])
    host.start(rate=199)
    until_whole(host, first, 600000, frames=["main", "first"])
    host.spawn("nice", small, 600000)
    until_whole(host, small, 600000, frames=["main", "small"])

    until_whole(host, second, 600000, frames=["main", "second"])
    later = host.spawn(small, 600000).pid
    host.query_until(lambda report: any(holds(row, "main", "small") and not row["truncated"]
                                        for row in report["rows"]), "stack", pid=later)
