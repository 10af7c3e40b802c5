"""Stacks through code with no frame pointers, and the two trees that show them."""
import random
import shutil
import string

import pytest

from programs import complaint, execute
from protocol import SOURCE
from scenes import CHAINS, CUT_CHAINS, check_same_kernel_stacks, check_scene, whole_share
from waiting import wait_for
from warming import warm_up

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


@pytest.fixture(scope="module")
def played(shared_host):
    """The pid of each scene, played once the tables were in."""
    host = shared_host
    callers = host.compile("callers", SOURCE / "tests/vm/workloads/callers.c")
    paths = host.compile("paths", TWO_PATHS,
                         "-fomit-frame-pointer", "-fno-optimize-sibling-calls")
    host.start()
    warm_up(host, callers, "library", 40000, frames=["compare"])
    warm_up(host, paths, 1000, frames=["often"])
    pids = {scene: host.run(callers, scene, 200) for scene in [*CHAINS, *CUT_CHAINS]}
    pids["paths"] = host.run(paths, 10)
    host.settle()
    return pids


@pytest.mark.parametrize("scene", [*CHAINS, *CUT_CHAINS])
def test_scene(shared_host, played, scene):
    check_scene(scene, shared_host.query("stack", pid=played[scene]))


def test_the_vdso_is_unwound(shared_host, played):
    report = shared_host.query("stack", pid=played["vdso"], object="[vdso]")
    # The scene's own clock calls it too, from main().
    assert whole_share(report["rows"], "_start", "main") > 0.97
    assert whole_share(report["rows"], "_start", "main", "vdso") > 0.8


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
        printed = shared_host.ctl("query", *words, env={"LC_ALL": "C"}).stdout
        title, *rows = printed.split("\n\n")[1].splitlines()  # between the heading and any notes
        return [row[title.index("FUNCTION"):] for row in rows]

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
    warm_up(host, host.dir / "main", frames=["runtime.main", "main.middle", "main.leaf"])


# Each of its 1,200 parts has 2 KB of rules. It runs those from the one that it is given, in turn.
SPRAWL = r"""
__asm__(".text; .p2align 12; parts: .set frame, 8; .rept 1200; .cfi_startproc;"
        "push %rbx; .cfi_def_cfa_offset 16; 1: dec %edi; jnz 1b; pop %rbx; .cfi_def_cfa_offset 8;"
        "ret; .rept 72; nop; .set frame, frame + 8; .cfi_def_cfa_offset frame; .endr;"
        ".cfi_endproc; .p2align 12; .endr");
extern char parts[];
int main(int n, char **words) {
    for (;;)
        for (int i = atoi(words[1]); i < 1200; i++)
            ((void (*)(int))(parts + 4096 * i))(100000);
}
"""


@pytest.fixture
def sprawl(host):
    """A program whose table is over twice the size of the daemon's pool."""
    if execute("uname", "-m").stdout.strip() != "x86_64":
        pytest.skip("its parts are x86 code")
    program = host.compile("sprawl", SPRAWL, "-g0", "-fomit-frame-pointer")
    host.start("--unwind-memory", "1M")
    return program


def test_a_table_larger_than_the_pool_is_loaded_where_it_runs(host, sprawl):
    warm_up(host, sprawl, 1199, frames=["main"])
    # Neither the file nor the process that it was read from is needed again.
    (host.dir / "copy").write_bytes(sprawl.read_bytes())
    (host.dir / "copy").chmod(0o755)
    process = host.spawn(host.dir / "copy", 1100)
    (host.dir / "copy").unlink()

    def latest_share():
        host.ctl("mark", "latest")
        host.catch_up(0.3)
        rows = host.query("stack", pid=process.pid, since="latest", user=True)["rows"]
        return whole_share(rows, "_start", "main") if rows else 0

    wait_for("its hundred parts", latest_share, lambda share: share > 0.97)


def test_status_and_reports_say_when_stacks_are_cut_for_want_of_room(host, sprawl):
    def whole_ends(report):
        return {(row["stack"][0], row["stack"][-2]) for row in report["rows"]
                if not row["truncated"] and not row["stack"][-1]}

    host.spawn(sprawl, 0)
    said = wait_for("the problem", host.problems)["no_room_for_tables", "unwind-memory"]
    assert "1.00 MiB" in said and "Raise --unwind-memory" in said
    report = host.query_until(whole_ends, "stack", object="sprawl")
    assert said in report["notes"]
    assert said not in host.query("comm")["notes"]
    # However the pool is stirred, a stack is either cut or right.
    assert whole_ends(report) == {("_start", "main")}
    assert any(row["truncated"] for row in report["rows"])


def test_names_that_were_dropped_for_want_of_disk_are_read_again(host):
    letters = "".join(random.Random(14).choices(string.ascii_letters, k=10_000_000))
    with open(host.dir / "filler.s", "w") as filler:
        for at in range(0, len(letters), 4000):
            print(f".text; {letters[at:at + 4000]}: ret", file=filler)
    program = host.compile("wordy", """
        NAMED void early(void) { burn(60000); }
        NAMED void late(void) { burn(60000); }
        int main(int n, char **words) { n > 1 ? late() : early(); }
        """, host.dir / "filler.s", "-Wl,-z,noexecstack", "-g0")
    host.start("--max-disk", "32M", rate=99)
    warm_up(host, program, frames=["main", "early"])
    host.catch_up(7)  # the table is over what may stay in memory

    pid = host.spawn(program, "late").pid
    host.query_until(lambda report: [row["symbol"] for row in report["rows"]] == ["late"],
                     "symbol", pid=pid, object="wordy")
    assert "Raise --max-disk" in host.problems()["no_room_for_tables", "max-disk"]
