"""clang by its major version: the one installed, or else Debian's, unpacked."""
import re
import shutil
import subprocess

import archive

SUITES = {"14": "bookworm", "15": "bookworm", "16": "bookworm",
          "17": "trixie", "18": "trixie", "19": "trixie", "newest": archive.UNSTABLE}
# clang's own package depends on a linker, headers and runtimes, none of which BPF needs.
WANTED = re.compile(r"(?!.*-dev$|libclang1|libobjc|lib.*san\d)lib|zlib|libclang-common|clang")


def _unpack(major):
    def fill(apt, folder):
        known = [int(name[6:]) for name in apt.names("clang-") if name[6:].isdigit()]
        package = f"clang-{max(known) if major == 'newest' else major}"
        apt.unpack(filter(WANTED.match, apt.closure([package])), folder)

    return archive.cached(f"clang-{major}", SUITES[major], archive.own_arch(), fill)


def clang(major):
    """The command that runs it, as a list."""
    if installed := shutil.which(f"clang-{major}"):
        return [installed]
    if major not in SUITES:
        raise ValueError(f"clang-{major} is not installed; these can be fetched: "
                         + " ".join(SUITES))
    root = _unpack(major)
    llvm = next(root.glob("usr/lib/llvm-*"))
    libraries = [*root.glob("lib/*-linux-gnu"), *root.glob("usr/lib/*-linux-gnu"), llvm / "lib"]
    # Its release's C library may be newer than this machine's, so that release's loader runs it.
    loader = next(path for folder in libraries for path in folder.glob("ld-linux-*"))
    headers = next(llvm.glob("lib/clang/*/include/stddef.h")).parent
    return [str(loader), "--library-path", ":".join(map(str, libraries)), str(llvm / "bin/clang"),
            "-fintegrated-cc1", f"-resource-dir={headers.parent}"]


def version(command):
    return subprocess.check_output([*command, "-dumpversion"], text=True).strip()
