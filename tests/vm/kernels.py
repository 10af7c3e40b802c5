"""Debian's kernels by series: the current cloud kernel of the release that has each."""
import lzma
import re
from dataclasses import dataclass
from pathlib import Path

import archive

SUITES = {"6.1": "bookworm", "6.12": "trixie", "newest": archive.UNSTABLE}


@dataclass
class Kernel:
    image: Path
    modules: Path

    def module(self, name):
        path = next(self.modules.rglob(f"{name}.ko*"))
        return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


def fetch(series, arch):
    def fill(apt, folder):
        needed = apt.closure([f"linux-image-cloud-{arch}"])
        apt.unpack(filter(re.compile(r"linux-(image|binary|modules)-\d").match, needed), folder)

    if series not in SUITES:
        raise ValueError(f"no kernel '{series}'; choose from: {' '.join(SUITES)}")
    folder = archive.cached(f"linux-{series}-{arch}", SUITES[series], arch, fill)
    return Kernel(next(folder.glob("**/vmlinuz*")), next(folder.glob("**/lib/modules/*")))
