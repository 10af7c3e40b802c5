"""SIGHUP rereads the settings and the token, and never ends the daemon."""
import os
import shutil
import signal
import subprocess

import pytest

from host import session_members
from reports import samples_of
from scraping import fetch, free_port
from waiting import wait_for

OLD, NEW = "old-token-0123456789", "new-token-0123456789"
FAILED, WAITING = ("reload_failed", None), ("restart_needed", None)
STRANGER = 4321


class Settings:
    """A daemon that takes its rate, events and listener from a file."""

    def __init__(self, host):
        self.host, self.port = host, free_port()
        self.file, self.token = host.dir / "cachemon.conf", host.dir / "private/token"
        self.token.parent.mkdir(0o700)
        shutil.chown(self.token.parent, STRANGER)
        self.token.write_text(OLD)
        self.values = {"rate": 100, "events": "cpu-clock", "metrics": self.port,
                       "metrics-token-file": self.token}
        command = host.daemon_command("--config", self.file)
        for option in "--rate", "--events":
            del command[command.index(option):command.index(option) + 2]
        host.daemon_command = lambda *options, **_: [*command, *map(str, options)]
        self.write()

    def write(self, **changes):
        self.values |= {key.replace("_", "-"): value for key, value in changes.items()}
        self.file.write_text("".join(f"{key} = {value}\n" for key, value in self.values.items()))

    def reload(self, **changes):
        """Returns the line that the log gains."""
        self.write(**changes)
        return hang_up(self.host, "reloaded the settings")

    def fail_to_reload(self):
        line = hang_up(self.host, "could not reload")
        wait_for("status to say so", lambda: self.host.problems().get(FAILED) == line)
        return line

    def fetch(self, token, path="/metrics"):
        return fetch(self.port, path, headers={"Authorization": f"Bearer {token}"})


def hang_up(host, answer):
    def answers():
        return [line.partition(": ")[2] for line in host.log().splitlines() if answer in line]

    before = len(answers())
    os.killpg(host.daemon.pid, signal.SIGHUP)
    return wait_for(answer, answers, lambda lines: len(lines) > before)[-1]


@pytest.fixture
def settings(host):
    return Settings(host)


def test_a_new_rate_takes_effect(host, settings):
    program = host.burner("work", 500)
    host.start()
    assert settings.reload().endswith("changed: nothing")
    assert settings.reload(rate=200).endswith("changed: rate")
    assert host.call("status")["rate"] == 200 and host.problems() == {}
    host.settle()
    pid = host.run(program)
    host.settle()
    assert samples_of(host.query("process", pid=pid)) == pytest.approx(100, rel=0.25)


def test_the_command_line_still_wins(host, settings):
    host.start("--rate", 50)
    assert settings.reload(rate=200, interval="1m").endswith("changed: nothing")
    assert host.call("status")["rate"] == 50 and host.problems() == {}


def test_the_token_and_the_detail_change_without_a_restart(host, settings):
    profile = "/debug/pprof/profile?seconds=1"
    host.start()
    assert [settings.fetch(OLD)[0], settings.fetch(OLD, profile)[0]] == [200, 403]
    settings.token.write_text(NEW + "\n")
    settings.reload(metrics_detail="on")
    assert [settings.fetch(OLD)[0], settings.fetch(NEW, profile)[0]] == [401, 200]
    host.run(host.burner("revealed", 200))
    host.settle()
    assert b'symbol="revealed"' in settings.fetch(NEW)[1]
    settings.reload(metrics_detail="off", metrics_token_file="off")
    assert "scrapers now need no token" in host.log()
    status, page = fetch(settings.port, "/metrics")
    assert status == 200 and b"revealed\"" not in page
    assert fetch(settings.port, profile)[0] == 403
    assert OLD not in host.log() and NEW not in host.log()


def test_what_needs_a_restart_is_named_until_it_is_undone(host, settings):
    host.start()
    assert settings.reload(stacks="off", max_disk="1G", rate=50000).endswith("changed: nothing")
    message = wait_for("the problem", host.problems)[WAITING]
    assert message.endswith("restarted: rate, stacks, max-disk.") and message in host.log()
    assert "the maps have room for a rate of" in host.log()
    status = host.call("status")
    assert (status["rate"], status["stacks"], status["store"]["max_bytes"]) == (100, True, 1 << 28)
    assert b'cachemon_problems{kind="restart_needed"} 1' in settings.fetch(OLD)[1]
    settings.reload(stacks="yes", max_disk="256 MiB", rate=100, events="CPU_Clock")
    wait_for("the problem to end", lambda: not host.problems())


def test_settings_for_a_new_address_do_not_open_the_old_one(host, settings):
    host.start()
    settings.reload(metrics=free_port(), metrics_detail="on", metrics_token_file="off")
    assert wait_for("the problem", host.problems)[WAITING].endswith(
        "metrics, metrics-detail, metrics-token-file.")
    assert fetch(settings.port, "/metrics")[0] == 401
    assert settings.fetch(OLD, "/debug/pprof/profile")[0] == 403


def test_a_bad_file_changes_nothing_but_the_token(host, settings):
    host.start()
    settings.token.write_text(NEW)
    for text, cause in [("rate = 200\nsecret-slip\n", "line 2: cannot read 'secret-slip'"),
                        ("rate = 200\nsecret-slip\n", "line 2"),
                        ("rate = 200\nevents = cpu-clok\n", "line 2: unknown event")]:
        settings.file.write_text(text)
        assert cause in settings.fail_to_reload()
        assert "line" not in host.problems(STRANGER)[FAILED]
    settings.file.unlink()
    assert "No such file" in settings.fail_to_reload()
    os.mkfifo(settings.file)
    assert "not a regular file" in settings.fail_to_reload()
    assert host.call("status")["rate"] == 100
    assert [settings.fetch(OLD)[0], settings.fetch(NEW)[0]] == [401, 200]
    settings.file.unlink()
    settings.reload()
    wait_for("the problem to end", lambda: not host.problems())


def test_a_bad_token_changes_nothing(host, settings):
    host.start()
    settings.write(rate=200, metrics_detail="on")
    settings.token.write_text("")
    assert "must hold one word" in settings.fail_to_reload()
    settings.file.write_text("bogus = 1\n")
    said = settings.fail_to_reload()
    assert "unknown key 'bogus'" in said and "the old token stays" in said
    settings.write(rate=200, metrics_detail="on")
    settings.token.unlink()
    assert str(settings.token) in settings.fail_to_reload()
    os.mkfifo(settings.token)
    assert "not a regular file" in settings.fail_to_reload()
    assert host.call("status")["rate"] == 100
    assert [settings.fetch("")[0], settings.fetch(OLD)[0]] == [401, 200]
    assert settings.fetch(OLD, "/debug/pprof/profile")[0] == 403


def test_hangups_all_through_start_up_end_nothing(host):
    """The config file is a pipe, so the first comes before any setting has been read."""
    pipe = host.dir / "pipe"
    os.mkfifo(pipe)
    with open(host.dir / "log", "ab") as log:
        host.daemon = subprocess.Popen(host.daemon_command("--config", pipe), stderr=log,
                                       start_new_session=True)

    def hang_up_and_ask():
        os.killpg(host.daemon.pid, signal.SIGHUP)
        return host.status_if_up()

    with open(pipe, "w"):
        os.killpg(host.daemon.pid, signal.SIGHUP)
    wait_for("the daemon to answer", hang_up_and_ask)
    host.run(host.burner("after", 100))
    host.settle()
    assert samples_of(host.query("symbol", symbol="after")) > 50
    assert len(session_members(host.daemon.pid)) >= 4
