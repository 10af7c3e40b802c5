"""A user's recording costs the history nothing. The unit test test_shrink has the other cases."""
from programs import complaint
from reports import samples_of

USER = 4242
# Nearly every sample has a deep stack of its own.
MAZE = """
static uint64_t turn;
NAMED void descend(int depth)
{
    turn = turn * 6364136223846793005 + 1442695040888963407;
    if (!depth)
        for (volatile int i = 0; i < 20000; i++);
    else if (turn >> 63)
        descend(depth - 1), turn++;
    else
        descend(depth - 1), turn += 3;
}
int main(int argc, char **argv) { WHILE_CPU_MS(atoi(argv[1])) descend(800); }
"""


def record(host, name, *command, **options):
    return host.ctl("record", "--name", name, "--", *command, uid=USER, **options)


def test_a_recording_is_shortened_to_fit_and_else_refused_with_the_cause(host):
    maze = host.compile("maze", MAZE, "-O0")
    host.start("--max-disk", "1M")
    pid = host.run(host.burner("earlier", 100))
    host.settle()
    before = samples_of(host.query("symbol", pid=pid), symbol="earlier")
    record(host, "deep", maze, 500)
    report = host.query("stack", record="deep", symbol="descend", uid=USER)
    assert "lost their outermost callers" in " ".join(report["notes"])
    assert all(row["truncated"] and row["stack"][-1] == "descend" for row in report["rows"]
               if "main" not in row["stack"])
    said = complaint(host.ctl("record", "--name", "long", "--rate", 10000, "--", maze, 1500,
                              uid=USER, check=False))
    assert "it needs about" in said and "raise --max-disk" in said
    assert [it["name"] for it in host.call("recordings", uid=USER)["recordings"]] == ["deep"]
    assert samples_of(host.query("symbol", pid=pid), symbol="earlier") == before > 50
    assert "deleted early" not in host.log() and not host.call("status")["store"]["error"]


def test_a_recording_of_cpu_time_has_stacks_as_deep_as_the_historys(host):
    host.start()
    record(host, "deep", host.compile("maze", MAZE, "-O0"), 300)
    rows = host.query("stack", record="deep", symbol="descend", uid=USER)["rows"]
    assert max(row["stack"].count("descend") for row in rows) == 801
