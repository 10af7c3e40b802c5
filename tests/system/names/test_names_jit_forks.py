"""A forked process has the names of the code that it was given, and of no other."""
import shutil

import pytest

from jits import compile_jit, run_jit, run_with_private_tmp, with_own_tmp
from naming import milliseconds

MAP = "", "jit_write_line(jit_map_path(), {}, {})"
HELD_MAP = ("int map = open(jit_map_path(), O_WRONLY | O_CREAT | O_APPEND, 0644);",
            'dprintf(map, "%lx 10 %s\\n", (long){}, {})')
DUMP = "int dump = jit_open_dump();", "jit_write_load(dump, {}, {})"


def announcer(kind):
    return f"{kind[0]}\n#define SAY(code, name) {kind[1].format('code', 'name')}\n"


@pytest.mark.parametrize("kind", [MAP, DUMP], ids=["map", "jitdump"])
def test_each_generation_lends_to_the_next(trial, kind):
    run_jit(trial, "family", announcer(kind) + """
        jitted *oldest = jit_compile(), *redone = jit_compile(), *middle;
        SAY(oldest, "grandparent's");
        SAY(redone, "overwritten");
        usleep(30000);
        if (!fork()) {
            middle = jit_compile();
            jit_write_line(jit_map_path(), middle, "parent's");
            if (!fork()) {
                jit_write_line(jit_map_path(), redone, "own");
                jit_run(oldest, 150);
                jit_run(middle, 150);
                jit_run(redone, 150);
            }
        }
        jit_wait_for_children();""")
    report = trial.expect_eventually({"grandparent's": 150, "parent's": 150, "own": 150})
    assert not milliseconds(report, symbol="overwritten")


@pytest.mark.parametrize("kind, warm_up", [(MAP, 0), (MAP, 100), (HELD_MAP, 0), (DUMP, 0)],
                         ids=["closed", "closed and sampled", "held", "jitdump"])
def test_a_parent_that_has_exited(trial, kind, warm_up):
    """Once it has been sampled, its child's pid need not be near its own."""
    run_with_private_tmp(trial, "leaving", announcer(kind) + f"""
        jitted *warm = jit_compile(), *code = jit_compile();
        SAY(code, "bequeathed");
        jit_run(warm, {warm_up});
        for (int i = 0; i < {warm_up}; i++)
            if (!fork())
                _exit(0);
        if (!fork()) {{
            usleep(50000);
            jit_run(code, 250);
        }}""")
    trial.expect_eventually({"bequeathed": 250})


@pytest.mark.parametrize("kind, pause", [(MAP, 20), (HELD_MAP, 300), (DUMP, 20)],
                         ids=["before it is read", "while it is read", "jitdump"])
def test_what_a_parent_compiles_after_the_fork_is_not_lent(trial, kind, pause):
    """The child starts its work later, or at once. It has other code at one of the addresses."""
    compile_jit(trial, "diverging", announcer(kind) + f"""
        jitted *before = jit_compile(), *after;
        SAY(before, "before");
        int child = fork();
        after = jit_emit((void *)0x20000000, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (child) {{
            ((char *)after)[15] = 1;
            usleep({pause} * 1000);
            SAY(after, "the parent's alone");
            jit_wait_for_children();
        }} else {{
            usleep({pause} < 100 ? 100000 : 0);
            jit_run(before, 200);
            jit_run(after, 200);
            dprintf(1, "done\\n");
            getchar();
        }}""")
    trial.hold(*with_own_tmp("./diverging"))
    report = trial.expect_eventually({"before": 200, None: 200}, object="[jit]")
    assert not milliseconds(report, symbol="the parent's alone")


def test_a_child_that_writes_to_its_parents_map(trial):
    compile_jit(trial, "adding", announcer(HELD_MAP) + """
        if (!fork()) {
            usleep(30000);
            jitted *code = jit_compile();
            SAY(code, "added");
            jit_run(code, 200);
            dprintf(1, "done\\n");
            getchar();
        }
        jit_wait_for_children();""")
    trial.hold(*with_own_tmp("./adding"))
    trial.expect_eventually({"added": 200})


def test_a_child_whose_own_map_is_over_the_cap_still_borrows(trial):
    run_jit(trial, "bulky", """
        jitted *code = jit_compile();
        jit_write_line(jit_map_path(), code, "borrowed");
        jit_write_filler(jit_map_path(), 100000);
        usleep(30000);
        if (!fork()) {
            jit_write_filler(jit_map_path(), 100000);
            jit_run(code, 200);
        }
        jit_wait_for_children();""")
    trial.expect_eventually({"borrowed": 200})


def test_nothing_is_lent_across_an_exec(trial):
    code = "jitted *code = jit_emit((void *)0x20000000, MAP_PRIVATE | MAP_ANONYMOUS, -1);"
    compile_jit(trial, "stranger",
                code + "if (!fork()) jit_run(code, 200); jit_wait_for_children();")
    run_jit(trial, "starter", announcer(HELD_MAP) + code + """
        SAY(code, "left behind");
        if (!fork())
            execl("./stranger", "stranger", NULL);
        jit_wait_for_children();""")
    assert not milliseconds(trial.expect({None: 200}, object="[jit]"), symbol="left behind")


def test_more_workers_than_can_be_followed(trial):
    run_jit(trial, "crowd", """
        jitted *common = jit_compile();
        jit_write_line(jit_map_path(), common, "common");
        for (int i = 0; i < 100; i++) {
            if (!fork()) {
                jitted *own = jit_compile();
                jit_write_line(jit_map_path(), own, "own");
                jit_run(common, 4);
                jit_run(own, 4);
                dprintf(open("done", O_WRONLY | O_CREAT | O_APPEND, 0600), ".");
                FILE *done = fopen("done", "r");
                while (!fseek(done, 0, SEEK_END) && ftell(done) < 100)
                    usleep(200000);
                usleep(300000);
                return 0;
            }
        }
        jit_wait_for_children();""")
    trial.host.catch_up()  # or a report of the first workers alone could pass for the whole
    report = trial.until(lambda report: milliseconds(report, symbol=None) < 20, object="[jit]")
    assert min(milliseconds(report, symbol=name) for name in ("common", "own")) > 250


@pytest.mark.skipif(not shutil.which("php"), reason="PHP is not installed")
@pytest.mark.parametrize("before_fork", ["serve(0.05);", ""], ids=["by the parent", "by a sibling"])
def test_php_workers_run_what_another_compiled(trial, before_fork):
    (trial.dir / "app.php").write_text(f"""<?php
        function crunch($s) {{
            for ($i = 0; $i < 100000; $i++) $s = ($s * 31 + $i) & 0xffffff;
            return $s;
        }}
        function spent() {{
            $used = getrusage();
            return $used["ru_utime.tv_sec"] + $used["ru_utime.tv_usec"] / 1e6;
        }}
        function serve($seconds) {{ for ($end = spent() + $seconds; spent() < $end;) crunch(1); }}
        {before_fork}
        foreach ([0.1, 0.4] as $seconds)
            if (pcntl_fork()) pcntl_wait($status); else {{ serve($seconds); exit; }}""")
    settings = ("enable_cli=1", "jit=tracing", "jit_buffer_size=16M", "jit_debug=16",
                "file_update_protection=0")
    trial.run(*with_own_tmp(f"php {' '.join('-dopcache.' + s for s in settings)} ./app.php"))
    trial.until(lambda report: milliseconds(report) > 300 and
                milliseconds(report, symbol=None) < 20, object="[jit]")
