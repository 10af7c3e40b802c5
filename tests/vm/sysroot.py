"""The guest's libraries and tools, which are Debian 12's whatever this machine runs."""
import hashlib
import os
import re

import archive

# Development packages depend on interpreters and tools that neither the build nor the guest runs.
WANTED = re.compile(
    r"(?!libpython|libperl|.*-bin$)(lib|zlib|uuid-dev|linux-libc-dev|busybox|systemd$)")


def _make_links_relative(root):
    """An absolute link leads out of the sysroot, and the linker then takes the static library."""
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = os.readlink(link)
        if target.startswith("/"):
            link.unlink()
            link.symlink_to(os.path.relpath(root / target[1:], link.parent))


def fetch(arch, packages):
    """Returns a folder that holds sysroot/, and whose name changes with the packages."""
    def fill(apt, folder):
        folder.mkdir()
        apt.unpack(filter(WANTED.match, apt.closure(packages)), folder / "sysroot")
        _make_links_relative(folder / "sysroot")

    digest = hashlib.sha256(" ".join(sorted(packages)).encode()).hexdigest()
    return archive.cached(f"{arch}-{digest[:12]}", "bookworm", arch, fill)
