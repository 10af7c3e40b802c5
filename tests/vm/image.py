"""Cross-builds the project and packs it, with busybox and workloads/, into an initramfs."""
import fcntl
import os
import re
import shutil
import stat
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import compilers
import kernels
import sysroot

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent.parent
TRIPLETS = {"arm64": "aarch64-linux-gnu", "amd64": "x86_64-linux-gnu"}
BUILD_PRODUCTS = shutil.ignore_patterns(
    ".*", "*.[ao]", "__pycache__", "autom4te.cache", "generated", "cachemond", "cachectl")
CONFIGURE_PRODUCTS = {"Makefile", "config.h", "config.status", "stamp-h1"}
SKELETON = "generated/sampler.skel.h"
WITH_BPF = "cachemond", "tests/vm/load_counting"
DEMO = SOURCE / "examples/cache_demo.c"
# An x86 core takes an interrupt just behind a stalled load, but an emulator only behind a branch or
# at the end of a page. The load of the demo's loop ends 8 bytes into its function.
LOAD_ENDS_A_PAGE = ["-falign-functions=4096", "-fpatchable-function-entry=4088,4088",
                    "-fno-align-loops", "-fcf-protection=none"]


@dataclass
class Image:
    arch: str
    kernel: kernels.Kernel
    sysroot: Path
    initramfs: bytes


def cpio(files):
    """An archive of {path: bytes}, every file executable. The kernel unpacks several in a row."""
    folders = sorted({str(folder) for name in files for folder in Path(name).parents} - {"."})
    entries = [(name, stat.S_IFDIR, b"") for name in folders]
    entries += [(name, stat.S_IFREG, data) for name, data in files.items()]
    out = bytearray()
    for inode, (name, kind, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        path = name.encode() + b"\0"
        fields = inode, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(path), 0
        for part in b"070701" + b"%08x" * len(fields) % fields + path, data:
            out += part
            out += bytes(-len(out) % 4)
    return bytes(out)


def _run(*command, **options):
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout[-8000:]}")
    return done.stdout


def _not_source(folder, names):
    left_out = set(BUILD_PRODUCTS(folder, names))
    if Path(folder) == SOURCE:
        left_out |= CONFIGURE_PRODUCTS
    return left_out | {name for name in names if _is_build_folder(Path(folder, name))}


def _is_build_folder(path):
    return any((path / mark).exists() for mark in ("config.status", "CACHEDIR.TAG"))


def _is_stale(product, source):
    return not product.exists() or product.stat().st_mtime < source.stat().st_mtime


class Builder:
    def __init__(self, arch, work):
        libraries = re.findall(r"\b(?:lib|zlib)[\w.+-]*-dev\b",
                               (SOURCE / "configure.ac").read_text())
        self.debian = sysroot.fetch(arch, {*libraries, "libc6-dev", "busybox", "systemd"})
        self.sysroot = self.debian / "sysroot"
        self.arch = arch
        self.triplet = TRIPLETS[arch]
        self.work = work / self.debian.name
        self.work.mkdir(parents=True, exist_ok=True)
        (work / "CACHEDIR.TAG").write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
        self.library_path = [self.sysroot / base / self.triplet for base in ("lib", "usr/lib")]
        self.cc = [f"{self.triplet}-gcc", f"--sysroot={self.sysroot}"]
        # The flags of the native build, which make exports, are not for this one.
        self.env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        self.env["PKG_CONFIG_SYSROOT_DIR"] = self.sysroot

    def make(self, folder, *arguments):
        _run("make", f"-j{len(os.sched_getaffinity(0))}", *arguments, cwd=folder, env=self.env)

    def build_project(self):
        # From a copy, because configure refuses a source tree that holds a build of its own.
        shutil.copytree(SOURCE, self.work / "source", ignore=_not_source, dirs_exist_ok=True)
        build = self.work / "build"
        build.mkdir(exist_ok=True)
        if not (build / "Makefile").exists():
            search = [self.library_path[1], self.sysroot / "usr/share"]
            _run("../source/configure", f"--host={self.triplet}", "--enable-werror",
                 "--sysconfdir=/etc", "CC=" + " ".join(self.cc), "CFLAGS=-O2",
                 "PKG_CONFIG=" + shutil.which("pkg-config"),
                 "PKG_CONFIG_LIBDIR=" + ":".join(f"{path}/pkgconfig" for path in search),
                 cwd=build, env=self.env)
        self.make(build)
        self.make(build, *WITH_BPF)
        return {Path(path).name: build / path for path in ("cachectl", *WITH_BPF)}

    def build_with(self, clang):
        """In a copy of the build, so that only the BPF program and what embeds it are compiled."""
        command = compilers.clang(clang)
        folder = self.work / f"clang-{compilers.version(command)}"
        folder.mkdir(exist_ok=True)
        kept = {path: folder / Path(path).name for path in WITH_BPF}
        if any(_is_stale(kept[path], self.work / "build" / path) for path in WITH_BPF):
            with tempfile.TemporaryDirectory(dir=self.work) as copy:
                shutil.copytree(self.work / "build", copy, dirs_exist_ok=True)
                Path(copy, SKELETON).unlink()
                self.make(copy, SKELETON, "CLANG=" + " ".join(command))
                self.make(copy, *WITH_BPF)
                for path in WITH_BPF:
                    Path(copy, path).rename(kept[path])
        return {program.name: program for program in kept.values()}

    def build_workloads(self):
        programs = {}
        for source in DEMO, *sorted((HERE / "workloads").glob("*.c")):
            program = programs[source.stem] = self.work / source.stem
            if _is_stale(program, source):
                layout = LOAD_ENDS_A_PAGE if (source, self.arch) == (DEMO, "amd64") else []
                _run(*self.cc, "-O2", "-g", "-Wall", "-Werror", "-pthread", *layout, source,
                     "-o", program)
        return programs

    def add_libraries(self, files, program):
        headers = _run(f"{self.triplet}-readelf", "--dynamic", "--program-headers", program,
                       env={**os.environ, "LC_ALL": "C"})
        wanted = re.findall(r"interpreter: /(.*)\]", headers)
        wanted += [f"lib/{self.triplet}/{name}"
                   for name in re.findall(r"Shared library: \[(.*)\]", headers)]
        for path in wanted:
            if path not in files:
                library = next(folder / Path(path).name for folder in self.library_path
                               if (folder / Path(path).name).exists())
                files[path] = library.read_bytes()
                self.add_libraries(files, library)

    def build(self, series, clang=None):
        """An image with that kernel. Without `clang`, the one that configure finds builds BPF."""
        kernel = kernels.fetch(series, self.arch)
        files = {name: (HERE / "guest" / name).read_bytes() for name in ("init", "helpers.sh")}
        with open(self.work / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            programs = {"busybox": next(self.sysroot.glob("**/bin/busybox")),
                        **self.build_project(), **self.build_workloads()}
            if clang:
                programs |= self.build_with(clang)
            for name, program in programs.items():
                files[f"bin/{name}"] = program.read_bytes()
                self.add_libraries(files, program)
        return Image(self.arch, kernel, self.sysroot, cpio(files))
