#!/usr/bin/env python3
"""check_structure.py [ROOT]: holds the C source to the table of folders in docs/architecture.md.

It prints one line for each breach, and then fails.
"""
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Iterator, NamedTuple

TABLE = "docs/architecture.md"
TOPS = ("bpf", "client", "common", "daemon")
MAX_FILES = 40
# The parts whose folders each part may include, besides its own.
MAY_USE: dict[str, set[str]] = {
    "all": set(),
    "BPF and daemon": set(),
    "BPF": {"BPF and daemon"},
    "client": {"all"},
    "daemon": {"all", "BPF and daemon"},
    **{role: {"all", "BPF and daemon", "daemon"}
       for role in ("collector", "opener", "inspector", "server")},
    "start-up": {"all", "BPF and daemon", "daemon", "collector", "opener", "inspector", "server"},
}
REPORTING = ("query", "keys", "reports", "export", "metrics")
TRUST = re.compile(r"(\.|->)trusted\b")
ROW = re.compile(rf"^\| `(\S+)/` \| ({'|'.join(MAY_USE)}) \|", re.MULTILINE)
INCLUDE = re.compile(r'^\s*#\s*include "(.+)"', re.MULTILINE)
# Tags, macros, and functions that are declared or defined at the start of a line.
DEFINITION = re.compile(r"^(?:struct|union|enum) (\w+) \{|^#define (\w+)|^\w[\w *]*[ *](\w+)\(",
                        re.MULTILINE)
# A function that a header of bpf/shared/ leaves to whoever includes it.
CALLBACK = re.compile(r"^static [^{;]*;", re.MULTILINE)


class Folder(NamedTuple):
    rank: int
    part: str


def includes_out_of_order(root: Path, source: Path, folders: dict[Path, Folder]) -> Iterator[str]:
    own = folders[source.parent]
    for name in INCLUDE.findall((root / source).read_text()):
        for base in root / source.parent, root, root / "daemon":
            if not (base / name).is_file():
                continue
            folder = (base / name).resolve().parent.relative_to(root)
            other = folders.get(folder)
            if other is None or other.rank > own.rank:
                yield f"{source}: includes {name}, but {folder}/ does not come before its folder"
            elif other.part not in MAY_USE[own.part] | {own.part}:
                yield f"{source}: includes {name}, which belongs to the {other.part} part"
            break


def names_defined_twice(root: Path, sources: list[Path]) -> Iterator[str]:
    headers: dict[tuple[bool, str], set[str]] = defaultdict(set)
    for source in sources:
        if source.suffix == ".h":
            text = CALLBACK.sub("", (root / source).read_text())
            for tag, macro, function in DEFINITION.findall(text):
                if not function.startswith("__"):
                    headers[bool(tag), tag or macro or function].add(str(source))
    for (_, name), places in headers.items():
        if len(places) > 1:
            yield f"{' and '.join(sorted(places))}: each defines {name}"


def rights_decided_elsewhere(root: Path, sources: list[Path]) -> Iterator[str]:
    for source in sources:
        if (source.parent.name in REPORTING and source.stem != "visibility"
                and TRUST.search((root / source).read_text())):
            yield f"{source}: tests the caller's trust; ask daemon/query/visibility.h instead"


def breaches(root: Path) -> Iterator[str]:
    folders = {Path(name): Folder(rank, part)
               for rank, (name, part) in enumerate(ROW.findall((root / TABLE).read_text()))}
    sources = sorted(path.relative_to(root) for top in TOPS for path in (root / top).rglob("*")
                     if path.suffix in (".c", ".h", ".def"))
    for folder in sorted({source.parent for source in sources} | set(folders)):
        count = sum(source.parent == folder for source in sources)
        if folder not in folders:
            yield f"{folder}/: is not in the table of folders in {TABLE}"
        elif not count:
            yield f"{folder}/: is in {TABLE}, but holds no source"
        elif count > MAX_FILES:
            yield f"{folder}/: holds {count} source files; split it, or merge some, to {MAX_FILES}"
    for source in sources:
        if source.parent in folders:
            yield from includes_out_of_order(root, source, folders)
    yield from names_defined_twice(root, sources)
    yield from rights_decided_elsewhere(root, sources)


if __name__ == "__main__":
    found = list(breaches(Path(sys.argv[1] if sys.argv[1:] else ".").resolve()))
    sys.exit("\n".join(found) if found else 0)
