"""Boots a guest, runs one shell script in it and brings back the files that the script wrote."""
import base64
import io
import json
import re
import subprocess
import tarfile

from image import cpio

EMULATORS = {"arm64": "qemu-system-aarch64", "amd64": "qemu-system-x86_64"}
# A guest that hangs spins, so CPU time tells that from a busy host.
CPU_LIMIT_S = 200
TIMEOUT_S = 900


class Output(dict):
    """File name to bytes."""

    def text(self, name):
        return self[name].decode()

    def json(self, name):
        return json.loads(self[name])

    def number(self, name):
        return float(self[name])


def _hardware(arch, core, pmu):
    if arch == "amd64":
        # This kernel does not boot under -icount, so here a loaded host can upset a scenario.
        return ["-cpu", "Nehalem"], "ttyS0"
    # With -icount the guest's clocks and cycle counter follow the instructions that it has run:
    # a loaded host changes no result, and sleeping is nearly free. shift=0 loses overflows.
    return ["-M", "virt", "-cpu", f"{core},pmu={'on' if pmu else 'off'}",
            "-icount", "shift=2,sleep=off"], "ttyAMA0"


class Machine:
    def __init__(self, image, scratch):
        self.image = image
        self.scratch = scratch

    def module(self, name):
        """The bytes of one of the kernel's modules, to pass in `files`."""
        return self.image.kernel.module(name)

    def run(self, script, *, cpus=1, pmu=True, files=None, date="2030-01-01T00:00:00",
            core="cortex-a57"):
        """Runs `script` as root under `sh -e`, after guest/helpers.sh, in an empty folder.

        `files` is {path: bytes} to add to the guest. A script that fails, fails the test.
        CPUs take turns on one clock, so with several busy each seems slower than it is.
        """
        initramfs = self.scratch / "initramfs"
        initramfs.write_bytes(self.image.initramfs +
                              cpio({"scenario.sh": script.encode(), **(files or {})}))
        hardware, console = _hardware(self.image.arch, core, pmu)
        command = [
            "prlimit", f"--cpu={CPU_LIMIT_S}", "--core=0",
            EMULATORS[self.image.arch], *hardware, "-smp", str(cpus), "-m", "1024",
            "-accel", "tcg,thread=single", "-rtc", f"base={date},clock=vm",
            "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio",
            "-no-reboot", "-kernel", self.image.kernel.image, "-initrd", initramfs,
            "-append", f"console={console} quiet panic=-1 cryptomgr.notests"]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                  stderr=subprocess.STDOUT, timeout=TIMEOUT_S)
        except subprocess.TimeoutExpired as late:
            print((late.stdout or b"").decode(errors="replace"))
            raise
        finally:
            initramfs.unlink()
        return _parse(done.stdout.decode(errors="replace").replace("\r", ""))


def _parse(console):
    # QEMU exits with 0 whatever became of the guest, so only the marker tells.
    before, *rest = re.split(r"^== output (\d+)\n(.*)^== end$", console, flags=re.M | re.S)
    print(before)
    assert rest, "the guest did not finish"
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(rest[1]))) as archive:
        output = Output((member.name.removeprefix("./"), archive.extractfile(member).read())
                        for member in archive if member.isfile())
    print(output.get("daemon.log", b"").decode(errors="replace"))
    assert rest[0] == "0", "the scenario failed in the guest"
    return output
