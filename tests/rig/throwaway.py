"""An overlay on this machine's root, in namespaces of its own. Nothing done there outlives it.

Its /run is empty, so packages find no systemd to talk to, and a daemon samples only what is there.
"""
import subprocess
from pathlib import Path

import pytest

from programs import execute

ENVIRONMENT = ["PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/tmp", "LANG=C.UTF-8", "TERM=screen"]
SET_UP = """
    mount -t tmpfs scratch "$0"
    cd "$0"
    mkdir upper work root
    mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work overlay root
    mount -t proc proc root/proc
    mount -t sysfs -o ro sysfs root/sys
    mount --rbind /dev root/dev
    mount -t tmpfs -o mode=755 run root/run
    mount -t tmpfs tmp root/tmp
    # Indexing the manual is slow, and container images leave manuals out.
    rm -f root/var/lib/man-db/auto-update root/etc/dpkg/dpkg.cfg.d/*
    exec chroot root sh -c 'echo ready; read -r _'
"""


class ThrowawayRoot:
    def __init__(self, scratch):
        self.holder = subprocess.Popen(
            ["unshare", "--mount", "--propagation", "private", "--pid", "--net", "--fork",
             "--kill-child", "sh", "-ec", SET_UP, scratch],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        said = self.holder.stdout.readline()
        if said != "ready\n":
            self.__exit__()
            pytest.skip(f"cannot make an overlay of the root: {said}")
        pid = self.holder.pid
        init = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        self.path = Path(f"/proc/{init}/root")
        self.enter = ["nsenter", "--target", init, "--mount", "--pid", "--net", "--root", "--wd",
                      "env", "-i", *ENVIRONMENT]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.holder.communicate()

    def run(self, *argv, **options):
        return execute(*self.enter, *argv, **options).stdout
