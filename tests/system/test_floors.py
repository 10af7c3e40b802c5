"""The oldest tools and libraries that will do: configure refuses older, and nothing needs newer."""
import os
import re

import pytest

from programs import BUILD, execute, tool
from protocol import SOURCE

# The prefix of a library's symbol versions, and the newest of them that RHEL 9 has.
FLOORS = {"libc": ("GLIBC_", "2.34"), "libm": ("GLIBC_", "2.34"), "libjson-c": ("JSONC_", "0.14"),
          "libbpf": ("LIBBPF_", "1.1.0")}


@pytest.fixture
def refusal(tmp_path):
    """The lines of configure's complaint, given libraries' versions and programs' scripts."""
    if (SOURCE / "config.status").exists():
        pytest.skip("the sources are configured in place")

    def configure(*arguments, libraries=None, **programs):
        for name, version in (libraries or {}).items():
            (tmp_path / f"{name}.pc").write_text(f"Name: x\nDescription: x\nVersion: {version}\n")
        for name, script in programs.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PKG_CONFIG_PATH": str(tmp_path)}
        done = execute(SOURCE / "configure", "--quiet", *arguments, cwd=tmp_path, env=env,
                       check=False)
        assert done.returncode == 1 and not (tmp_path / "Makefile").exists()
        said = done.stderr.replace(f"{tmp_path}/", "").partition("cannot be built here:\n")[2]
        return [line.strip() for line in said.splitlines()]
    return configure


def test_configure_names_each_version_that_will_not_do(refusal, tmp_path):
    (tmp_path / "features.h").write_text(
        "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 31\n")
    assert refusal(
        f"CPPFLAGS=-I{tmp_path}", "CLANG=clang-13",
        libraries={"capstone": "6.0.0", "json-c": "0.13.1", "sqlite3": "3.33.0", "libbpf": "0.5.0"},
        bpftool='[ "$1" = version ] && echo bpftool v5.10.0',
        **{"clang-13": "echo '#define __clang_major__ 13'"}) == [
        "clang-13 is version 13, but 14 or later is needed; set CLANG to a newer one",
        "bpftool (bpftool v5.10.0) has no 'gen object'; 5.13 or later is needed",
        "json-c is version 0.13.1, but 0.14 or later is needed (libjson-c-dev)",
        "libbpf is version 0.5.0, but 1.1 or later is needed (libbpf-dev)",
        "sqlite3 is version 3.33.0, but 3.34 or later is needed (libsqlite3-dev)",
        "capstone is version 6.0.0, but 4 or later is needed, and older than 6 (libcapstone-dev)",
        "glibc is version 2.31, but 2.34 or later is needed"]


def test_configure_takes_the_floors_but_not_a_clang_without_bpf(refusal):
    assert refusal(
        libraries={"capstone": "5.0.7", "json-c": "0.14", "sqlite3": "3.34.1"},
        clang="[ $1 = -dM ] && echo '#define __clang_major__ 14'") == [
        "clang was built without the BPF target; set CLANG to one that has it"]


def numbers(version):
    return [int(number) for number in version.split(".")]


def symbols(path, which):
    """Each (name, version). Newer headers give some old functions a prefix."""
    listed = execute(tool("nm"), "--dynamic", which, path).stdout
    return re.findall(r" (?:__isoc23_)?(\w+)@@?(\S+)$", listed, re.M)


@pytest.mark.parametrize("program", ["cachemond", "cachectl"])
def test_every_function_called_is_in_the_oldest_libraries(program):
    """What counts is a function's first version, since the linker takes its last."""
    linked = dict(re.findall(r"([\w-]+)\.so\S* => (\S+)", execute("ldd", BUILD / program).stdout))
    old, new = set(), set()
    for library in FLOORS.keys() & linked.keys():
        prefix, floor = FLOORS[library]
        for name, version in symbols(linked[library], "--defined-only"):
            if re.fullmatch(prefix + r"[\d.]+", version):
                is_old = numbers(version.removeprefix(prefix)) <= numbers(floor)
                (old if is_old else new).add(name)
    called = {name for name, _ in symbols(BUILD / program, "--undefined-only")}
    assert "close" in called & old
    assert called & new - old == set()
