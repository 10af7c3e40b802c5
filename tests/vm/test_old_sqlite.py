"""The store on the oldest SQLite that configure takes, which Debian 11 has. No guest is needed."""
import ctypes
import os
import re
import shutil

import pytest

import archive
from programs import BUILD, execute
from protocol import SOURCE


@pytest.fixture(scope="module")
def old_library():
    def fill(apt, folder):
        if not apt.names("libsqlite3-0"):
            pytest.skip("the mirror no longer has Debian 11")
        apt.unpack(["libsqlite3-0"], folder)

    if not shutil.which("apt-get"):
        pytest.skip("apt-get is not installed")
    root = archive.cached("sqlite-bullseye", "bullseye", archive.own_arch(), fill)
    return next(root.rglob("libsqlite3.so.0"))


def test_it_is_the_floor(old_library):
    floor = re.search(r"\[sqlite3\].*\[([\d.]+)\]", (SOURCE / "configure.ac").read_text())[1]
    version = ctypes.CDLL(old_library).sqlite3_libversion
    version.restype = ctypes.c_char_p
    assert version().decode().startswith(floor + ".")


def test_every_unit_test_that_uses_it_passes(old_library):
    env = {**os.environ, "LD_LIBRARY_PATH": str(old_library.parent), "G_SLICE": "always-malloc"}
    tests = [path for path in BUILD.glob("tests/unit/**/test_*") if os.access(path, os.X_OK)
             and str(old_library) in execute("ldd", path, env=env).stdout]
    assert BUILD / "tests/unit/server/test_history" in tests
    for test in tests:
        execute(test, env=env, cwd=BUILD, timeout=1200)
