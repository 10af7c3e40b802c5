"""Markdown for the docs, from the benchmarks of mem-wait."""
import platform
from pathlib import Path

from meters import CPUS, fields


def machine():
    cpu = {name.strip(): value for name, value in fields("/proc/cpuinfo").items()}
    model = cpu.get("model name") or f"{platform.machine()} part {cpu.get('CPU part')}"
    if "cpu family" in cpu:
        model += f" (family {cpu['cpu family']}, model {cpu['model']})"
    caches = []
    for size in sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")):
        if size.with_name("type").read_text() != "Instruction\n":
            kb = int(size.read_text().rstrip("K\n"))
            caches.append(f"L{size.with_name('level').read_text().strip()} "
                          + (f"{kb} KB" if kb < 1024 else f"{kb / 1024:g} MB"))
    return ", ".join([model, f"{CPUS} CPUs", *caches, f"Linux {platform.release()}"])


def print_table(heads, rows):
    print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    for row in rows:
        print("|", " | ".join(cell.replace("|", r"\|") for cell in row), "|", flush=True)
