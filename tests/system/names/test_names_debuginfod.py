"""Debug files from a real debuginfod. It and the daemon share a network with only loopback."""
import os
import shutil
import signal
import subprocess

import pytest

from naming import Trial, build_id, hiding, split_debug
from programs import complaint, execute
from reports import rows_of
from waiting import wait_for

URL = "http://127.0.0.1:8002"
ENVIRONMENT = {"PATH": os.environ["PATH"]}

pytestmark = pytest.mark.skipif(not shutil.which("debuginfod"), reason="no debuginfod installed")


class Server:
    def __init__(self, host):
        self.host = host
        self.process = None

    def stripped(self, name):
        program = self.host.compile(name, hiding(name))
        split_debug(program, self.host.dir / "served" / f"{name}.debug")
        return program

    def start(self, *programs):
        """Returns the words that run a command in its network, once it serves these."""
        self.process = subprocess.Popen(
            ["unshare", "--net", "sh", "-ec", "ip link set lo up; echo;"
             "exec debuginfod --port=8002 --database=:memory: --scan-file-dir served"],
            cwd=self.host.dir, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self.process.stdout.readline()
        enter = "nsenter", "--target", self.process.pid, "--net"

        def serves(program):
            cache = self.host.dir / "probe"
            shutil.rmtree(cache, ignore_errors=True)
            settings = ENVIRONMENT | {"DEBUGINFOD_URLS": URL, "DEBUGINFOD_CACHE_PATH": str(cache)}
            return not execute(*enter, "debuginfod-find", "debuginfo", build_id(program),
                               env=settings, check=False).returncode

        wait_for("debuginfod to scan", lambda: all(map(serves, programs)))
        return enter

    def stop(self):
        if self.process:
            with self.process as process:
                process.kill()
        self.process = None


@pytest.fixture
def server(host):
    made = Server(host)
    yield made
    made.stop()


def test_names_are_fetched_only_when_asked_for_and_then_kept(host, server):
    program = server.stripped("fetched")
    enter = server.start(program)

    host.start(wrapper=enter, env=ENVIRONMENT | {"DEBUGINFOD_URLS": URL})
    trial = Trial(host)
    trial.run(program)
    host.settle()
    assert "stripped" in trial.advice(program)
    assert not (host.state / "debuginfod").exists()
    host.stop()

    for _ in "from the server", "from the cache":
        host.start("--debuginfod", URL, wrapper=enter, env=ENVIRONMENT)
        trial = Trial(host)
        trial.run(program)
        trial.expect_eventually({"fetched": 150})
        host.stop()
        server.process.send_signal(signal.SIGSTOP)
    assert os.listdir(host.state / "debuginfod") == [build_id(program)]


def test_a_cache_that_is_deleted_is_made_again(host, server):
    program = server.stripped("fetched")
    host.start("--debuginfod", URL, wrapper=server.start(program), env=ENVIRONMENT)
    (host.state / "debuginfod").rmdir()
    trial = Trial(host)
    trial.run(program)
    trial.expect_eventually({"fetched": 150})
    assert (host.state / "debuginfod" / build_id(program)).exists()


def test_a_fetched_file_gives_lines_to_the_user_who_ran_the_program(host, server):
    program = server.stripped("lined")
    host.start("--debuginfod", URL, wrapper=server.start(program), env=ENVIRONMENT)
    host.run(program, uid=4321)
    host.query_until(lambda report: any(row["line"] for row in report["rows"]), "line",
                     object=program, uid=4321)


def pad(host, name, megabytes):
    (host.dir / "padding").write_bytes(bytes(megabytes << 20))
    execute("objcopy", "--add-section", ".padding=padding", f"served/{name}.debug", cwd=host.dir)


def test_a_large_file_is_held_outside_the_cap_and_within_the_free_space(host, server):
    huge, large = server.stripped("huge"), server.stripped("large")
    pad(host, "huge", 45)
    pad(host, "large", 35)
    downloads = host.dir / "cachemon"
    downloads.mkdir()
    mount = ["unshare", "--mount", "sh", "-ec",
             'mount -t tmpfs -o size=80M,mode=700 none "$0"; exec "$@"']
    host.start("--debuginfod", URL, "--max-disk", "32M",
               wrapper=[*server.start(huge, large), *mount, downloads],
               env=ENVIRONMENT | {"CACHE_DIRECTORY": str(downloads)})
    trial = Trial(host)
    trial.run(huge)
    trial.run(large)
    assert not rows_of(trial.expect_eventually({"large": 150, None: 150}), symbol="huge")
    wait_for("the reason", host.log, lambda log: f"{build_id(huge)} is over the 40 MB" in log)
    assert "debuginfod has not sent it" in host.ctl("status").stdout
    assert any(row["line"] for row in trial.query("line", object=large)["rows"])
    assert host.call("status")["store"]["bytes"] < 8 << 20
    wait_for("no download to have a name",
             lambda: not os.listdir(f"/proc/{host.daemon.pid}/root{downloads}"))


def test_a_server_that_is_set_later_names_the_history(host, server):
    program = server.stripped("fetched")
    host.start()
    trial = Trial(host)
    trial.run(program)
    assert not rows_of(trial.query(), symbol="fetched")
    host.stop()
    host.start("--debuginfod", URL, wrapper=server.start(program), env=ENVIRONMENT)
    trial.expect_eventually({"fetched": 150})


def test_a_silent_server_holds_up_neither_names_nor_a_stop(host, server):
    program = server.stripped("awaited")
    enter = server.start(program)
    server.process.send_signal(signal.SIGSTOP)
    host.start("--debuginfod", URL, wrapper=enter, env=ENVIRONMENT)
    trial = Trial(host)
    trial.run(program)
    trial.run(trial.burner("local", 100))
    trial.expect_eventually({"local": 100, None: 150})
    assert host.stop() == 0


def test_a_missing_client_is_named(host):
    done = execute(*host.daemon_command("--debuginfod", URL), env={"PATH": "/none"}, check=False)
    assert "debuginfod-find" in complaint(done)
