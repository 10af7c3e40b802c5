"""The tests of the metrics, the rules and the dashboard again, on Debian unstable's Prometheus."""
import os
import shutil
import sys

import pytest

from downloads import CACHE
from programs import execute, tool
from protocol import SOURCE

sys.path.append(str(SOURCE / "tests/vm"))
import archive  # noqa: E402


@pytest.fixture(scope="module")
def programs():
    folder, partial = CACHE / "prometheus-3", CACHE / "prometheus-3.partial"
    if not folder.exists():
        tool("apt-get")
        shutil.rmtree(partial, ignore_errors=True)
        for needed in partial, archive.CACHE:
            needed.mkdir(parents=True, exist_ok=True)
        with archive.release(archive.UNSTABLE, archive.own_arch()) as apt:
            apt.unpack(["prometheus", "promtool"], partial)
        partial.rename(folder)
    for name in "prometheus", "promtool":
        assert f"{name}, version 3." in execute(folder / "usr/bin" / name, "--version").stdout
    return folder / "usr/bin"


@pytest.mark.parametrize("name", ["test_metrics.py", "test_dashboard.py"])
def test_on_prometheus_3(programs, name):
    done = execute(sys.executable, "-B", "-m", "pytest", "-q", SOURCE / "tests/system" / name,
                   env={**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"}, check=False,
                   timeout=600)
    assert done.returncode == 0, done.stdout
    if skips := [line for line in done.stdout.splitlines() if line.startswith("SKIPPED")]:
        pytest.skip("; ".join(skips))
