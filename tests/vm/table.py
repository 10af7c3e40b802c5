"""The cells of the table of kernels and compilers, and their results as Markdown."""
import itertools
import os
import re

import compilers
import kernels

VERIFIER_BUDGET = 1_000_000
ARCH_NAMES = {"amd64": "x86-64", "arm64": "arm64"}


def usual_cell():
    """That of every guest test but the table's own."""
    return (os.environ.get("CACHEMON_VM_ARCH", "arm64"),
            os.environ.get("CACHEMON_VM_KERNEL", "6.1"), os.environ.get("CACHEMON_VM_CLANG"))


def chosen_cells():
    """Each (arch, kernel, clang). An axis that the environment does not narrow is whole."""
    if listed := os.environ.get("CELLS", "").split():
        return [tuple(cell.split("-")) for cell in listed]
    axes = {"ARCHES": ARCH_NAMES, "KERNELS": kernels.SUITES, "CLANGS": compilers.SUITES}
    return list(itertools.product(*(os.environ.get(name, "").split() or every
                                    for name, every in axes.items())))


def _by_numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)] or [VERIFIER_BUDGET]


def _lines(head, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])


def _share(cell):
    if cell["outcome"] != "passed":
        return cell["outcome"]
    return f"{max(cell['verified'].values()) / VERIFIER_BUDGET:.1%}"


def _grid(cells):
    """The share of the budget that each cell's largest program takes."""
    releases = {(cell["arch"], cell["kernel"]): cell["release"] for cell in cells
                if "release" in cell}
    clangs = sorted({cell["clang"] for cell in cells}, key=_by_numbers)
    shares = {(cell["arch"], cell["kernel"], cell["clang"]): _share(cell) for cell in cells}
    lines = sorted({key[:2] for key in shares}, key=lambda key: (_by_numbers(key[1]), key[0]))
    return _lines(["Linux", "CPU", *(f"clang {clang}" for clang in clangs)],
                  [[releases.get((arch, kernel), kernel), ARCH_NAMES[arch],
                    *(shares.get((arch, kernel, clang), "") for clang in clangs)]
                   for arch, kernel in lines])


def _programs(cells):
    """The most instructions that the verifier walked for each program, in any cell of a kernel."""
    series = sorted({cell["kernel"] for cell in cells}, key=_by_numbers)
    most = {}
    for cell in cells:
        for program, count in cell.get("verified", {}).items():
            counts = most.setdefault(program, dict.fromkeys(series, 0))
            counts[cell["kernel"]] = max(counts[cell["kernel"]], count)
    heads = ["Walked on the newest Linux" if name == "newest" else f"Walked on Linux {name}"
             for name in series]
    return _lines(["BPF program", *heads],
                  [[f"`{program}`", *(f"{count:,}" if count else "" for count in counts.values())]
                   for program, counts in sorted(most.items())])


def markdown(cells):
    return _grid(cells) + "\n" + _programs(cells)
