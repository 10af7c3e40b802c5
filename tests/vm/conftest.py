"""The `guest` fixture, and the table of kernels and compilers. See docs/testing.md."""
import os
import shutil
from pathlib import Path

import pytest

import table
from image import SOURCE, TRIPLETS, Builder
from machine import EMULATORS, Machine

pytest.register_assert_rewrite("scenes", "truth")

ARCH, KERNEL, CLANG = table.usual_cell()


def pytest_configure(config):
    config.addinivalue_line("markers", "pmu: needs the guest's hardware counters")


def pytest_runtest_setup(item):
    if item.get_closest_marker("pmu") and ARCH != "arm64":
        pytest.skip("only the arm64 emulator has a PMU")


def pytest_terminal_summary(terminalreporter):
    reports = [report for outcome in ("passed", "failed", "skipped")
               for report in terminalreporter.getreports(outcome)]
    cells = [{**value, "outcome": report.outcome} for report in reports
             for name, value in report.user_properties if name == "cell"]
    if cells:
        terminalreporter.write("\n" + table.markdown(cells) + "\n")


@pytest.fixture(scope="session")
def build_image():
    def build(arch, series, clang):
        tools = "apt-get", "dpkg-deb", "pkg-config", f"{TRIPLETS[arch]}-gcc", EMULATORS[arch]
        missing = [tool for tool in tools if not shutil.which(tool)]
        if missing:
            pytest.skip("not installed: " + ", ".join(missing))
        work = Path(os.environ.get("CACHEMON_VM_DIR", SOURCE / "build/vm"))
        return Builder(arch, work).build(series, clang)
    return build


@pytest.fixture(scope="session")
def image(build_image):
    return build_image(ARCH, KERNEL, CLANG)


@pytest.fixture(scope="session")
def guest(image, tmp_path_factory):
    return Machine(image, tmp_path_factory.mktemp("guest"))
