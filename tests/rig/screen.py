"""A terminal to type into and read from: one pane of a private tmux server."""
import contextlib
import os
import re
import shlex
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from programs import execute
from waiting import wait_for


class Screen:
    def __enter__(self):
        if not shutil.which("tmux"):
            pytest.skip("tmux is not installed")
        self.dir = Path(tempfile.mkdtemp(prefix="cachemon-tmux-"))
        return self

    def __exit__(self, *_):
        # Not by hanging up: its SIGCONT can leave LeakSanitizer spinning for ever.
        for pane in self.tmux("list-panes", "-a", "-F", "#{pane_pid}", check=False).split():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(pane), signal.SIGKILL)
        self.tmux("kill-server", check=False)
        shutil.rmtree(self.dir)

    def tmux(self, *words, **options):
        environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}
        return execute("tmux", "-u", "-f", os.devnull, "-S", self.dir / "socket", *words,
                       env=environment, **options).stdout

    def open(self, *argv, columns=100, lines=24, **environment):
        """Runs a command. When it ends, the screen shows "exit status N" and stays."""
        settings = [f"{name}={value}" for name, value in environment.items()]
        command = shlex.join(["env", *settings, *map(str, argv)])
        self.tmux("new-session", "-d", "-x", columns, "-y", lines,
                  f"trap : INT; {command}; echo exit status $?; exec cat")

    def press(self, *keys):
        """Keys as tmux names them ("Enter", "F1", "C-c"); other words are typed."""
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def text(self, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if styled else []))

    def expect(self, pattern):
        """Waits until a regular expression matches, and returns the whole screen."""
        return wait_for(f"/{pattern}/", self.text, lambda text: re.search(pattern, text, re.M))

    def expect_no(self, pattern):
        return wait_for(f"/{pattern}/ to go", self.text,
                        lambda text: not re.search(pattern, text, re.M))
