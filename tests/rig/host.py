"""A test's own folder, cgroup and daemon. The daemon samples only what the test spawns.

    def test_example(host):
        host.start()
        pid = host.run(host.burner("work", 300))
        host.settle()
        assert share_of(host.query("symbol", pid=pid), symbol="work") > 0.9

Every reply that comes through call(), query() or ctl(..., "--json") is checked against the schema.
"""
import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from programs import CACHECTL, CACHEMOND, as_user, assert_no_sanitizer_report, execute
from protocol import Connection, conform
from waiting import PATIENCE, wait_for

WORKLOAD_HEADER = Path(__file__).with_name("workload.h")


@functools.cache
def cgroup_root():
    """Where cgroup v2 is mounted, or None."""
    for mount in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind = mount.split()[:3]
        if kind == "cgroup2":
            return Path(folder)
    return None


def session_members(session):
    """The pids of a session's live processes."""
    members = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            state, _, _, its_session = stat.read_bytes().rpartition(b")")[2].split()[:4]
            if int(its_session) == session and state != b"Z":
                members.append(int(stat.parent.name))
    return members


class Host:
    shows_log = True  # pytest keeps it for a test that fails

    def __init__(self):
        # Not pytest's tmp_path: other users must get in, and a socket's path must be short.
        self.dir = Path(tempfile.mkdtemp(prefix="cachemon-test-")).resolve()
        self.dir.chmod(0o755)
        self.cgroup = cgroup_root() / self.dir.name
        self.cgroup.mkdir()
        self.socket = self.dir / "socket"
        self.state = self.dir / "state"
        self.database = self.state / "cachemon.db"
        self.daemon = None
        self.spawned = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            if self.daemon:
                if self.shows_log:
                    print("The daemon's log:", self.log(), sep="\n")
                assert self.daemon.poll() is None, f"the daemon died: {self.log()}"
                assert self.stop() == 0, f"the daemon did not stop cleanly: {self.log()}"
            # Every role writes here, even one whose failure the daemon would outlive.
            if (self.dir / "log").exists():
                assert_no_sanitizer_report(self.log())
        finally:
            self.remove_cgroup()
            shutil.rmtree(self.dir)

    def remove_cgroup(self):
        (self.cgroup / "cgroup.kill").write_text("1")
        for process in self.spawned:
            with process:
                process.kill()
        wait_for("the cgroup to empty",
                 lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(self.cgroup, topdown=False):
            os.rmdir(folder)

    # Workloads

    def compile(self, name, source, *flags, compiler="gcc"):
        """Builds source text, or a Path, after workload.h. A compiler like g++ makes it C++."""
        if isinstance(source, str):
            text, source = source, self.dir / (name + (".cc" if "++" in compiler else ".c"))
            source.write_text(text)
        execute(compiler, "-O2", "-g", "-pthread", "-include", WORKLOAD_HEADER, source,
                "-o", self.dir / name, *flags)
        return self.dir / name

    def burner(self, name, ms, *flags):
        """A program of this name that spends `ms` of CPU time in a function of the same name."""
        return self.compile(name, f"NAMED void {name}(void) {{ burn({ms}); }}\n"
                                  f"int main(void) {{ {name}(); }}\n", *flags)

    def spawn(self, *argv, uid=None, cgroup=None, **options):
        """Starts a program in the sampled cgroup, or in one of this name below it."""
        group = self.cgroup / (cgroup or "")
        group.mkdir(parents=True, exist_ok=True)
        options.setdefault("cwd", self.dir)
        options.setdefault("stdin", subprocess.DEVNULL)
        # Opened as root, so that the child may write to it as any user.
        with open(group / "cgroup.procs", "wb", buffering=0) as members:
            process = subprocess.Popen([str(word) for word in argv], **as_user(uid), **options,
                                       preexec_fn=lambda: members.write(b"0"))
        self.spawned.append(process)
        return process

    def run(self, *argv, **options):
        """As spawn(), but waits for success and returns the pid."""
        process = self.spawn(*argv, **options)
        assert process.wait(120) == 0, f"{argv} failed"
        return process.pid

    # The daemon

    def daemon_command(self, *options, events="cpu-clock", rate=997):
        """`options` come last, so they win. Nothing is thinned, however slow a sanitizer is."""
        return [str(word) for word in (
            CACHEMOND, "--config", os.devnull, "--socket", self.socket, "--state-dir", self.state,
            "--only-cgroup", self.cgroup, "--interval", "1s", "--events", events, "--rate", rate,
            "--max-cpu", 100, *options)]

    def start(self, *options, events="cpu-clock", rate=997, wrapper=(), **popen):
        """Returns the status, once the daemon is sampling. `wrapper` is a command to exec it."""
        assert not self.daemon, "the daemon is running already"
        command = [*map(str, wrapper), *self.daemon_command(*options, events=events, rate=rate)]
        with open(self.dir / "log", "ab") as log:
            self.daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log,
                                           stderr=log, start_new_session=True, **popen)
        return wait_for("the daemon to answer", self.status_if_up)

    def status_if_up(self):
        if self.daemon.poll() is not None:
            self.daemon = None
            raise AssertionError(f"the daemon did not start: {self.log()}")
        with contextlib.suppress(FileNotFoundError, PermissionError, ConnectionError):
            return self.call("status")

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status once all its processes are gone. SIGKILL goes to them all."""
        daemon, self.daemon = self.daemon, None
        try:
            if how == signal.SIGKILL:
                os.killpg(daemon.pid, how)
            else:
                daemon.send_signal(how)
            status = daemon.wait(PATIENCE)
            wait_for("the daemon's children to end", lambda: session_members(daemon.pid),
                     accept=lambda left: not left)
            return status
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(daemon.pid, signal.SIGKILL)

    def log(self):
        return (self.dir / "log").read_text(errors="replace")

    def await_status(self, what, accept):
        return wait_for(what, lambda: self.call("status"), accept)

    def catch_up(self, after=0):
        """Waits until reports hold all that is sampled up to `after` seconds from now."""
        moment = time.time() + after
        self.await_status("the daemon to catch up",
                          lambda status: (status["sampled_until"] or 0) > moment)

    def settle(self, after=0):
        """As catch_up(), and then waits until the sampled files' names have been read."""
        self.catch_up(after)
        self.await_status("files to be read", lambda status: not status["names"]["being_read"])

    # Asking

    def connect(self, uid=None):
        if uid is None:
            return Connection(self.socket)
        # The kernel notes who connects, so this lasts as long as the connection.
        groups = os.getgroups()
        try:
            os.setgroups([])
            os.setegid(uid)
            os.seteuid(uid)
            return Connection(self.socket)
        finally:
            os.seteuid(0)
            os.setegid(os.getgid())
            os.setgroups(groups)

    def call(self, method, uid=None, **params):
        """One request over the bare socket. Returns the result, or raises protocol.Refused."""
        with self.connect(uid) as connection:
            return connection.call(method, **params)

    def problems(self, uid=None):
        """The messages of status's problems, by kind and subject."""
        return {(problem["kind"], problem["subject"]): problem["message"]
                for problem in self.call("status", uid)["problems"]}

    def cachectl(self, uid=None):
        """The start of a command line. Other users get a copy: the build may be closed to them."""
        program = CACHECTL if uid is None else self.dir / "cachectl"
        if not program.exists():
            shutil.copy(CACHECTL, program)
        return [program, "--socket", self.socket]

    def ctl(self, command, *words, uid=None, groups=(), **options):
        """Runs cachectl; takes the options of programs.execute()."""
        options.setdefault("cwd", self.dir)
        done = execute(*self.cachectl(uid), command, *words, **as_user(uid, groups), **options)
        if "--json" in words and "--" not in words and not done.returncode:
            for line in done.stdout.splitlines():
                conform(f"{command}.result", json.loads(line))
        return done

    def report(self, command, *words, **options):
        """What `cachectl COMMAND --json` prints."""
        return json.loads(self.ctl(command, "--json", *words, **options).stdout)

    def query(self, by, uid=None, **filters):
        """Every row, through cachectl: query("symbol", pid=7, user=True)."""
        words = [f"--{name}" if value is True else f"--{name}={value}"
                 for name, value in filters.items()]
        report = self.report("query", "--by", by, "--limit", 0, *words, uid=uid)
        if "limit" not in filters:
            assert sum(row["samples"] for row in report["rows"]) == report["total"]["samples"]
        return report

    def query_until(self, accept, by, **filters):
        """Repeats query() until accept(report). Only for a program that is still gathering
        samples, or for what `status` does not report; otherwise settle() and ask once."""
        return wait_for("a report", lambda: self.query(by, **filters), accept)
