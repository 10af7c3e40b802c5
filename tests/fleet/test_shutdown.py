"""The shipper's units at shutdown, under this machine's systemd as PID 1 of an emulated guest.

The guest runs this machine's own programs. A small web server stands in for ClickHouse.
"""
import json
import platform
import re
import sys
from pathlib import Path

import pytest

from programs import CACHECTL, CACHEMOND, execute, tool
from protocol import SOURCE

sys.path.append(str(SOURCE / "tests/vm"))

import kernels  # noqa: E402
import sysroot  # noqa: E402
from image import HERE as VM, Image, cpio  # noqa: E402
from machine import EMULATORS, Machine  # noqa: E402

ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
UNITS = "lib/systemd/system"
# Stopping it takes the server away, as stopping the network would.
NETWORK = """[Unit]
Before=network-online.target
[Service]
Type=forking
ExecStart=/bin/sh -c 'ip link set lo up; httpd -p 127.0.0.1:8123 -h /www'
"""
WORK = """[Service]
Type=oneshot
ExecStart=/bin/dd if=/dev/zero of=/dev/null bs=1 count=100000
"""
SETTINGS = {
    f"{UNITS}/network.service": NETWORK,
    f"{UNITS}/work@.service": WORK,
    f"{UNITS}/network-online.target.d/a.conf": "[Unit]\nWants=network.service\n",
    f"{UNITS}/scenario.service.d/a.conf": "[Unit]\nDefaultDependencies=no\n",
    f"{UNITS}/shutdown.target.d/a.conf": "[Unit]\nRefuseManualStart=no\n",
    # An emulated guest is slow.
    "etc/systemd/system/cachemon.service.d/a.conf": "[Service]\nTimeoutStartSec=300\n",
    "etc/cachemon.conf": "events = cpu-clock\nstacks = off\ninterval = 1h\nmax-cpu = 100\n",
    "etc/default/cachemon-ship": "CLICKHOUSE_URL=http://127.0.0.1:8123\n"}


def with_libraries(programs):
    files = {}
    for path, program in programs.items():
        files[path] = Path(program).read_bytes()
        for library in re.findall(r"(/\S+) \(0x", execute("ldd", program, check=False).stdout):
            files[library.lstrip("/")] = Path(library).read_bytes()
    return files


def guest_files():
    tool(EMULATORS[ARCH])
    systemd = Path("/lib/systemd")
    files = with_libraries({
        "bin/busybox": next(sysroot.fetch(ARCH, {"busybox"}).glob("sysroot/**/bin/busybox")),
        "bin/cachectl": CACHECTL, "bin/cachemond": CACHEMOND,
        **{f"bin/{name}": tool(name) for name in ("systemctl", "journalctl", "systemd-sysusers")},
        # The shipper's PATH has these before busybox's.
        **{f"usr/bin/{name}": tool(name) for name in ("curl", "flock", "dash")},
        **{f"lib/systemd/{name}": systemd / name
           for name in ("systemd", "systemd-journald", "systemd-executor")
           if (systemd / name).exists()}})
    for pattern in "*.target", "systemd-journald.s*":
        files |= {f"{UNITS}/{unit.name}": unit.read_bytes()
                  for unit in Path("/", UNITS).glob(pattern) if not unit.is_symlink()}
    for unit in (SOURCE / "systemd").iterdir():
        if unit.suffix not in (".in", ".socket", ".timer"):
            continue
        text = unit.read_text().replace("@sbindir@", "/bin").replace("@bindir@", "/usr/bin")
        files[f"{UNITS}/{unit.name.removesuffix('.in')}"] = text.encode()
    # Busybox's shell would prefer its own commands to those on the PATH.
    shipper = (SOURCE / "systemd/cachemon-ship").read_bytes().replace(b"/bin/sh", b"/usr/bin/dash")
    return files | {path: text.encode() for path, text in SETTINGS.items()} | {
        "usr/bin/cachemon-ship": shipper,
        "init": (VM / "systemd/init").read_bytes(),
        "helpers.sh": (VM / "guest/helpers.sh").read_bytes(),
        f"{UNITS}/scenario.service": (VM / "systemd/scenario.service").read_bytes(),
        "usr/lib/sysusers.d/cachemon.conf": (SOURCE / "systemd/cachemon.conf").read_bytes()}


def test_a_shutdown_ships_the_last_hours_and_a_return_repeats_none(tmp_path):
    if "libasan" in execute("ldd", CACHEMOND).stdout:
        pytest.skip("the guest cannot hold a build with sanitizers")
    image = Image(ARCH, kernels.fetch("6.1", ARCH), None, cpio(guest_files()))
    out = Machine(image, tmp_path).run(Path(__file__).with_name("shutdown_scenario.sh").read_text(),
                                       date="2030-01-01T00:00:30")

    def shipped(when, work):
        rows = map(json.loads, out.text(when).splitlines())
        return sum(row["samples"] for row in rows if row["service"] == f"work@{work}.service")

    first, second = (out.json(work)["total"]["samples"] for work in ("first", "second"))
    assert first and second
    assert shipped("after_first", "first") == first
    assert out["after_return"] == out["after_first"]
    assert (shipped("after_second", "first"), shipped("after_second", "second")) == (first, second)
    assert "Failed" not in "".join(re.findall(r".*cachemon-ship.*", out.text("daemon.log")))
