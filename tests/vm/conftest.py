"""The `guest` fixture. docs/hardware.md says how to add a scenario."""
import fcntl
import os
import shutil
from pathlib import Path

import pytest

from image import SOURCE, TRIPLETS, Builder
from machine import EMULATORS, Machine

pytest.register_assert_rewrite("scenes", "truth")

ARCH = os.environ.get("CACHEMON_VM_ARCH", "arm64")


def pytest_configure(config):
    config.addinivalue_line("markers", "pmu: needs the guest's hardware counters")


def pytest_runtest_setup(item):
    if item.get_closest_marker("pmu") and ARCH != "arm64":
        pytest.skip("only the arm64 emulator has a PMU")


@pytest.fixture(scope="session")
def image():
    tools = "apt-get", "dpkg-deb", "pkg-config", f"{TRIPLETS[ARCH]}-gcc", EMULATORS[ARCH]
    missing = [tool for tool in tools if not shutil.which(tool)]
    if missing:
        pytest.skip("not installed: " + ", ".join(missing))
    work = Path(os.environ.get("CACHEMON_VM_DIR", SOURCE / "build/vm"))
    builder = Builder(ARCH, work)
    with open(work / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return builder.build()


@pytest.fixture(scope="session")
def guest(image, tmp_path_factory):
    return Machine(image, tmp_path_factory.mktemp("guest"))
