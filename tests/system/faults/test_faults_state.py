"""The state directory and its files are deleted, moved, replaced and given to another user."""
import os
import pwd
import shutil
import signal

import pytest

from faults import EVERY_FAULT, sql, toucher
from naming import milliseconds
from programs import complaint, execute
from reports import samples_of
from waiting import wait_for

STRANGER = 4343


def start(host, *options):
    host.start(*options, events=EVERY_FAULT)


def store_error(host):
    return host.call("status")["store"]["error"]


def touches_in(database):
    found = execute("sqlite3", "-readonly", "-cmd", ".timeout 10000", database,
                    "SELECT sum(samples) FROM samples WHERE symbol = 'touch'", check=False)
    return int(found.stdout.strip() or 0)


def touch(host, count):
    if not (host.dir / "toucher").exists():
        toucher(host)
    host.run(host.dir / "toucher", count)


def wait_for_touches(database, total):
    wait_for(f"{total} touches to be stored", lambda: touches_in(database),
             lambda found: found == total)


def earlier_run(host, *options):
    start(host, *options)
    touch(host, 300)
    wait_for_touches(host.database, 300)


def logged(host, words, times=1):
    wait_for(f"the log to say '{words}'", host.log, lambda log: log.count(words) == times)


def test_the_database_is_deleted_emptied_or_moved_under_the_daemon(host):
    earlier_run(host)
    moved = host.dir / "moved.db"
    for times, fault in enumerate((lambda: host.database.rename(moved), host.database.unlink,
                                   lambda: os.truncate(host.database, 0)), 1):
        fault()
        touch(host, 10 * times)
        logged(host, "a new history is begun", times)
        wait_for_touches(host.database, 10 * times)
    assert touches_in(moved) == 300 and sql(moved, "PRAGMA integrity_check") == "ok"
    wait_for("status to be clear", lambda: not store_error(host))
    assert samples_of(host.query("symbol"), symbol="touch") == 30


def test_a_deleted_log_or_index_loses_nothing(host):
    earlier_run(host)
    for total, suffix in (350, "-wal"), (400, "-shm"):
        os.unlink(f"{host.database}{suffix}")
        touch(host, 50)
        logged(host, f"cachemon.db{suffix} was deleted")
        wait_for_touches(host.database, total)
    host.stop(signal.SIGKILL)
    start(host)
    assert samples_of(host.query("symbol"), symbol="touch") == 400


def test_a_backup_is_moved_into_its_place(host):
    earlier_run(host)
    owner, backup, other = host.database.stat().st_uid, host.dir / "backup", host.dir / "other"
    sql(host.database, f"VACUUM INTO '{backup}'")
    shutil.copy(backup, other)
    touch(host, 7)
    wait_for_touches(host.database, 307)

    backup.rename(host.database)
    assert "give it to that user" in wait_for("status to tell", lambda: store_error(host))
    touch(host, 50)
    os.chown(host.database, owner, -1)
    wait_for("storing to resume", lambda: not store_error(host))
    wait_for_touches(host.database, 350)
    assert sql(host.database, "PRAGMA integrity_check") == "ok"

    execute("sqlite3", other, "UPDATE progress SET sequence = 1000000")
    os.chown(other, owner, -1)
    other.rename(host.database)
    assert "restart cachemond" in wait_for("status to tell", lambda: store_error(host))
    assert host.stop() == 1
    start(host)
    touch(host, 1)
    wait_for_touches(host.database, 301)


def delete_folder(host):
    """The daemon may make a file again before the directory has gone."""
    wait_for("the directory to go", lambda: shutil.rmtree(host.state, ignore_errors=True) or
             not host.state.exists())


def test_a_deleted_directory_is_reported_until_it_is_made_again(host):
    earlier_run(host)
    owner = host.state.stat().st_uid
    delete_folder(host)
    said = wait_for("status to tell", lambda: store_error(host),
                    lambda said: f"{host.state} was deleted" in (said or ""))
    assert f"owned by user {owner}, or restart" in said and said in host.ctl("status").stdout
    logged(host, "cannot store samples")
    touch(host, 50)
    host.state.mkdir()
    os.chown(host.state, owner, -1)
    wait_for("storing to resume", lambda: not store_error(host))
    wait_for_touches(host.database, 50)
    assert host.state.stat().st_mode & 0o777 == 0o700
    assert "another cachemond is using" in complaint(
        execute(*host.daemon_command("--socket", host.dir / "second"), check=False))


def test_only_a_restart_is_advised_where_a_new_directory_would_be_read_only(host):
    """The mounts are those that the unit's ProtectSystem= and ReadWritePaths= make."""
    parent = host.dir / "parent"
    host.state = parent / "state"
    host.state.mkdir(parents=True)
    mounts = (f"mount --bind -o ro {parent} {parent} && mount --bind {host.state} {host.state} && "
              f'mount -o remount,bind,rw {host.state} && exec "$@"')
    host.start(wrapper=["unshare", "--mount", "sh", "-c", mounts, "-"])
    host.state.rename(parent / "moved")
    shutil.rmtree(parent / "moved")
    said = wait_for("status to tell", lambda: store_error(host))
    assert "restart cachemond" in said and "make it again" not in said
    host.stop()


def test_a_moved_directory_is_reported_and_made_again_where_that_is_allowed(host):
    parent, moved = host.dir / "parent", host.dir / "moved"
    parent.mkdir()
    host.state = parent / "state"
    host.database = host.state / host.database.name
    earlier_run(host)
    host.state.rename(moved)
    assert "was moved or" in wait_for("status to tell", lambda: store_error(host))
    logged(host, "samples go to where it is now")
    touch(host, 7)
    wait_for_touches(moved / host.database.name, 307)

    os.chown(parent, moved.stat().st_uid, -1)
    logged(host, "a new one is begun at")
    touch(host, 50)
    wait_for_touches(host.database, 50)
    wait_for("status to be clear", lambda: not store_error(host))
    wait_for("the object cache to follow", (host.state / "objects").exists)
    assert touches_in(moved / host.database.name) == 307


def test_nothing_that_is_deleted_stops_the_next_start(host):
    def remove(*names):
        for name in names:
            execute("rm", "-r", host.state / name)

    faults = (lambda: remove("cachemon.db"),
              lambda: remove("cachemon.db", "objects"),
              lambda: remove("cachemon.db", "cachemon.db-wal", "cachemon.db-shm"),
              lambda: host.database.rename(host.state / "old.db"),
              lambda: remove("cachemon.db-wal", "objects"),
              lambda: remove("cachemon.db", "objects"),  # which leaves old.db
              lambda: shutil.rmtree(host.state))
    start(host)
    for fault in faults:
        host.stop(signal.SIGKILL)
        fault()
        start(host)
        assert not store_error(host)
    touch(host, 50)
    wait_for_touches(host.database, 50)


@pytest.mark.parametrize("folder, mode", [("objects", 0o700), ("debuginfod", 0o755)])
def test_a_directory_that_only_looks_like_ours_is_left_alone(host, folder, mode):
    (host.state / folder).mkdir(mode, parents=True)
    (host.state / folder / "notes.txt").touch()
    (host.state / "cachemon.db.bak").touch()
    assert "holds other files" in complaint(execute(*host.daemon_command(), check=False))
    assert [path.stat().st_uid for path in (host.state, *host.state.rglob("*"))] == [0] * 4


def copies_of(host, program):
    return [copy for copy in host.state.glob("objects/*.code")
            if copy.read_bytes() == program.read_bytes()]


def test_a_deleted_object_cache_fills_again(host):
    program, objects = host.burner("lasting", 60000), host.state / "objects"
    host.start()
    process = host.spawn(program)
    for fault in (lambda: shutil.rmtree(objects), lambda: copies_of(host, program)[0].unlink()):
        wait_for("a copy", lambda: copies_of(host, program))
        fault()
    wait_for("a copy", lambda: copies_of(host, program))
    process.kill()
    process.wait()
    program.unlink()
    assert "No code for" not in host.ctl("annotate", "lasting").stdout
    logged(host, "the object cache has lost", 2)

    (host.state / "debuginfod").touch()
    assert "debuginfod, which is not a directory" in wait_for("status", lambda: store_error(host))
    (host.state / "debuginfod").unlink()
    wait_for("status to be clear", lambda: not store_error(host))


def test_a_new_user_gets_all_of_the_state_and_nothing_else(host):
    program = host.burner("gone", 200)
    host.start()
    host.run(program)
    wait_for("a copy", lambda: copies_of(host, program))
    assert host.stop() == 0
    program.unlink()
    last, new = host.state.stat().st_uid, pwd.getpwnam("daemon").pw_uid

    deep = host.state / "debuginfod/abcd/inner/debuginfo"
    deep.parent.mkdir(parents=True)
    deep.touch()
    outside = host.dir / "outside"
    outside.mkdir()
    for name in "hard", "soft":
        (outside / name).touch()
    execute("chown", "-R", last, host.state / "debuginfod")
    execute("chown", "-R", STRANGER, outside)
    os.link(outside / "hard", host.state / "objects/hard")
    for link, target in ("objects/soft", outside / "soft"), ("debuginfod/abcd/folder", outside):
        (host.state / link).symlink_to(target)
        os.lchown(host.state / link, last, -1)

    host.start("--run-as", "daemon")
    assert milliseconds(host.query("symbol"), symbol="gone") > 100
    assert "No code for" not in host.ctl("annotate", "gone").stdout
    # Without --debuginfod it removes that cache, which it can only if all of it is its own.
    assert not (host.state / "debuginfod").exists()
    assert {path.lstat().st_uid for path in (host.state, *host.state.rglob("*"))} == {new}
    assert [path.stat().st_uid for path in (outside, *outside.iterdir())] == [STRANGER] * 3


def test_the_last_owner_cannot_point_the_new_one_at_its_other_files(host):
    theirs = host.dir / "theirs"
    theirs.mkdir()
    (theirs / "precious").touch()
    execute("chown", "-R", "daemon", theirs)
    host.state.mkdir()
    host.database.touch()
    (host.state / "objects").symlink_to(theirs)
    execute("chown", "-hR", STRANGER, host.state)
    host.start("--run-as", "daemon")
    assert (theirs / "precious").exists() and not (host.state / "objects").is_symlink()
    assert "objects in the state directory was a link" in host.log()


@pytest.mark.parametrize("option", ["--state-dir", "--socket"])
def test_a_directory_that_root_may_not_write_is_put_down_to_the_capability(host, option):
    theirs = host.dir / "theirs"
    theirs.mkdir()
    os.chown(theirs, STRANGER, -1)
    assert "give the daemon CAP_DAC_OVERRIDE" in complaint(execute(
        "setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override",
        *host.daemon_command(option, theirs / "new"), check=False))
