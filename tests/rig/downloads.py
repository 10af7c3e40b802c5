"""Large tools that Debian lacks. Each is fetched once, and kept for later runs."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("CACHEMON_DOWNLOADS", "/var/cache/cachemon-quickstart/downloads"))


def conda_tools(name, *packages):
    """The bin folder of an environment with these packages of conda-forge."""
    prefix = CACHE / name
    done = prefix / "packages.txt"
    if not done.exists() or done.read_text().split() != list(packages):
        if not shutil.which("micromamba"):
            pytest.skip(f"micromamba is needed to fetch {', '.join(packages)}")
        shutil.rmtree(prefix, ignore_errors=True)
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                        *packages], check=True)
        done.write_text(" ".join(packages))
    return prefix / "bin"
