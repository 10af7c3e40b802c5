"""Who sees what, and what a bad file can cost."""
import json
import os
import struct
import time
from pathlib import Path

import pytest

from jits import run_jit
from naming import build_id, hiding, milliseconds, split_debug
from programs import execute
from protocol import SOURCE
from reports import rows_of

ME, OTHER = 4242, 4343


def test_a_user_sees_only_their_own_user_mode_samples(trial):
    mine = trial.run(trial.burner("my_work", 150), uid=ME)
    trial.run("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=20", "status=none", uid=ME)
    theirs = trial.run(trial.burner("secret_work", 150), uid=OTHER)
    set_id = trial.burner("secret_set_id", 100)
    set_id.chmod(0o4755)
    trial.run(set_id, uid=ME)
    trial.run(trial.compile("secret_bare", hiding("unnamed", 100), "-s"))
    everything = trial.expect({"my_work": 150, "secret_work": 150, "secret_set_id": 100, None: 100})
    assert rows_of(everything, object="[kernel]")

    own = trial.host.query("process,symbol", uid=ME)
    assert rows_of(own, pid=mine, symbol="my_work")
    assert milliseconds(own) < 230 and not rows_of(own, object="[kernel]")
    assert trial.host.call("status", uid=ME)["names"]["samples"] == own["total"]["samples"]
    assert not trial.host.query("symbol", uid=ME, pid=theirs)["total"]["samples"]
    assert not trial.host.query("symbol", uid=ME, kernel=True)["total"]["samples"]
    for said in everything_said_to(trial.host, ME):
        assert b"secret" not in said and b"[kernel]" not in said


def everything_said_to(host, uid):
    commands = [["status"], ["status", "--json"], ["top", "--batch", "-n", "1"], ["icache"],
                ["order"], ["types"], ["diff", "--base", "1h..10m", "--target", "10m..now"]]
    commands += [["query", "--limit", 0, "--by", key] for key in ("comm,stack", "cgroup", "line")]
    commands += [["export", "--format", name] for name in ("folded", "csv", "jsonl", "callgrind")]
    for command in commands:
        done = host.ctl(*command, uid=uid, check=False, text=False)
        yield done.stdout + done.stderr


def test_the_database_is_closed_to_other_users(trial):
    assert execute("cat", trial.host.database, check=False, text=False, user=ME).returncode


def test_the_cachemon_group_sees_everything(host):
    groups = host.dir / "group"
    groups.write_text("cachemon:x:4444:\n" + Path("/etc/group").read_text())
    host.start(wrapper=("unshare", "--mount", "sh", "-ec",
                        f'mount --bind {groups} /etc/group; exec "$@"', "-"))
    host.run(host.burner("their_work", 100), uid=OTHER)
    host.settle()
    assert rows_of(host.query("symbol"), symbol="their_work")
    assert "their_work" in host.ctl("query", uid=ME, groups=[4444]).stdout
    assert "their_work" not in host.ctl("query", uid=ME, groups=[4445]).stdout


def test_a_copied_build_id_lends_and_borrows_no_names(trial):
    real = trial.compile("real", hiding("real_name", 100))
    copy = trial.dir / "copy"
    copy.write_bytes(real.read_bytes().replace(b"real_name", b"fake_name"))
    bare = trial.dir / "bare"
    execute("strip", real, "-o", bare)
    for program, owner in (real, OTHER), (copy, ME), (bare, ME):
        program.chmod(0o755)
        os.chown(program, owner, owner)
        assert build_id(program) == build_id(real)
    trial.run(copy, uid=ME)
    trial.run(real, uid=OTHER)
    trial.run(bare, uid=ME)
    trial.expect({"fake_name": 100, "real_name": 100, None: 100})
    assert "real_name" not in json.dumps(trial.host.query("symbol", uid=ME))
    assert "fake_name" not in json.dumps(trial.host.query("symbol", uid=OTHER))


def test_a_third_users_debug_file_names_nothing(trial):
    program = trial.compile("shared_tool", hiding("planted"))
    debug = trial.dir / "shared_tool.debug"
    split_debug(program, debug, f"--add-gnu-debuglink={debug}")
    os.chown(debug, ME, ME)
    trial.run(program, uid=ME)
    assert not rows_of(trial.expect({None: 150}), symbol="planted")
    assert "stripped" in trial.advice(program)


def test_a_link_a_fifo_or_someone_elses_file_is_no_jit_map(trial):
    """Each is in the place of the map, and has a line that would name the code."""
    body = "jit_run(jit_emit((void *)0x10000000, MAP_PRIVATE | MAP_ANONYMOUS, -1), 150);"
    line = "echo 10000000 10 secret >"
    for prepare in (f"{line}/tmp/private; chmod 600 /tmp/private; ln -s private /tmp/perf-1.map",
                    f"{line}/tmp/perf-1.map; chmod 600 /tmp/perf-1.map",
                    f"{line}/tmp/perf-1.map; chown {OTHER} /tmp/perf-1.map",
                    f"{line}/tmp/perf-1.map; touch -d yesterday /tmp/perf-1.map",
                    "mkfifo /tmp/perf-1.map"):
        run_jit(trial, "mapless", body, prepare, user=ME)
    run_jit(trial, "mapped", body, "echo 10000000 10 honest >/tmp/perf-1.map", user=ME)
    assert not rows_of(trial.expect_eventually({"honest": 150, None: 750}), symbol="secret")


def test_a_corrupt_or_huge_file_costs_only_its_own_names(trial):
    corrupt = trial.burner("corrupt", 100)
    with open(corrupt, "r+b") as file:
        file.seek(40)  # e_shoff, which the loader never reads
        file.write(struct.pack("<Q", 64))
    huge = trial.burner("huge", 100, "-Wl,--build-id=none")
    os.truncate(huge, 1 << 40)
    trial.shell("./corrupt; ./huge")
    trial.run(trial.burner("healthy", 100))
    trial.expect({"healthy": 100, "huge": 100, None: 100})


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="no FUSE")
@pytest.mark.parametrize("operation", ["open", "read"])
def test_a_stalling_file_costs_only_its_own_names(trial, operation):
    folder = trial.dir / f"stalls-{operation}"
    folder.mkdir()
    server = trial.hold("unshare", "--mount",
                        trial.compile("stalling_fs", SOURCE / "tests/rig/stalling_fs.c"),
                        trial.burner("slow", 20), folder, operation)
    trial.shell(f"for i in $(seq 12); do {folder}/$i; done",
                "nsenter", "--target", server.pid, "--mount")
    assert server.stdout.readline() == b"stalled\n"
    trial.run(trial.burner(f"prompt_{operation}", 100))
    began = time.monotonic()
    report = trial.expect_eventually({f"prompt_{operation}": 100, None: 240})
    assert time.monotonic() - began < 15, "it waited for the others' time limit"
    assert rows_of(report, object=str(folder / "1"), symbol=None)
