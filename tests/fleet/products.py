"""What ./quickstart builds from these sources, each once in a run."""
import functools
import json
import os
import shutil
from pathlib import Path

import pytest

from programs import execute, tool
from protocol import SOURCE


def quickstart(command):
    """The paths that it prints. It builds from scratch, so ccache saves minutes."""
    if os.geteuid() or not shutil.which("dpkg-deb"):
        pytest.skip("this needs root on Debian")
    path = "/usr/lib/ccache:/usr/sbin:/usr/bin:/sbin:/bin"
    done = execute(SOURCE / "quickstart", command, env={**os.environ, "PATH": path}, timeout=1800)
    return [Path(line) for line in done.stdout.splitlines()]


@functools.cache
def image():
    tool("buildah")
    return quickstart("image")[0]


def deb():
    """The image is made from it."""
    return next(image().parent.parent.glob("deb/cachemon_*.deb"))


@functools.cache
def rpms():
    """The package and its source."""
    tool("rpmbuild")
    return quickstart("rpm")


def unpack_image(folder):
    """Puts the image's files in the folder, and returns its settings."""
    def member(path):
        return execute("tar", "-xOf", image(), path, text=False).stdout

    def blob(descriptor):
        return member("blobs/" + descriptor["digest"].replace(":", "/"))

    manifest = json.loads(blob(json.loads(member("index.json"))["manifests"][0]))
    folder.mkdir()
    for layer in manifest["layers"]:
        execute("tar", "-xz", "--numeric-owner", "-C", folder, input=blob(layer), text=False)
    return json.loads(blob(manifest["config"]))["config"]
