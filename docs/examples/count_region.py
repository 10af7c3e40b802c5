#!/usr/bin/env python3
"""Counts one region of this program. Usage: count_region.py [EVENT,...]"""
import contextlib
import json
import mmap
import os
import socket
import sys
from collections.abc import Iterator
from typing import Any, Optional


@contextlib.contextmanager
def counting(events: str) -> Iterator[dict[str, Optional[int]]]:
    """Gives a dictionary that, once the block has ended, holds each event's count."""
    with socket.socket(socket.AF_UNIX) as daemon, daemon.makefile("rb") as replies:
        def call(method: str, **params: str) -> Any:
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            daemon.sendall(json.dumps(request).encode() + b"\n")
            reply = json.loads(replies.readline())
            if "error" in reply:
                raise RuntimeError(reply["error"]["message"])
            return reply["result"]

        counts: dict[str, Optional[int]] = {}
        daemon.connect(os.environ.get("CACHEMON_SOCKET", "/run/cachemon/cachemon.sock"))
        call("count_start", event=events)
        yield counts
        counts.update((count["event"], count["value"]) for count in call("count_stop")["counts"])


def touch_pages(pages: int) -> None:
    with mmap.mmap(-1, pages * mmap.PAGESIZE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


if __name__ == "__main__":
    touch_pages(3000)  # not counted
    with counting(sys.argv[1] if sys.argv[1:] else "page-faults,task-clock") as region:
        touch_pages(1000)
    print(json.dumps(region))
