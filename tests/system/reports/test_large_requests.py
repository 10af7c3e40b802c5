"""Requests that need much memory take turns. tests/unit/server/test_pruning.c has the pruning."""
import base64
import contextlib
import json
import select
from concurrent.futures import ThreadPoolExecutor

from maze import maze_source

USER = 54321
FOLDED = {"format": "folded", "record": "deep"}


def exported(connection):
    """The sum of the lines of the file that the connection was sent."""
    file = b"".join(base64.b64decode(chunk["params"]["data"]) for chunk in connection.notifications)
    return sum(int(line.rpartition(b" ")[2]) for line in file.splitlines())


def test_large_exports_at_once_are_all_whole(host):
    maze = host.compile("maze", maze_source(40))
    host.start()
    host.ctl("record", "--name", "deep", "--", maze, 700, 300, uid=USER)
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "export", "params": FOLDED}).encode()
    with host.connect(USER) as slow:
        slow.socket.sendall(line + b"\n")
        for _ in range(3):
            with host.connect(USER) as impatient:
                impatient.socket.sendall(line + b"\n")
        connections = [host.connect(USER) for _ in range(4)]
        with ThreadPoolExecutor(len(connections)) as threads:
            results = list(threads.map(lambda each: each.call("export", **FOLDED), connections))
        results.append(slow.receive()["result"])
        for connection, result in zip([*connections, slow], results):
            with connection:
                assert result["bytes"] > 500_000
                assert exported(connection) == result["total"]["value"]
                assert not any("Pruned" in note for note in result["notes"])


def test_unread_answers_hold_up_a_users_large_exports_but_not_roots(host):
    maze = host.compile("maze", maze_source(40))
    host.start()
    host.ctl("record", "--name", "deep", "--", maze, 700, 300, uid=USER)
    host.ctl("record", "--name", "deep", "--", maze, 700, 300)
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "export", "params": FOLDED}).encode()
    with contextlib.ExitStack() as stack:
        deaf = []
        # Each holds over 128 KB, so 32 pass the limit of 4 MB.
        while not deaf or select.select([deaf[-1].socket], [], [], 1)[0]:
            assert len(deaf) <= 32
            deaf.append(stack.enter_context(host.connect(USER)))
            deaf[-1].socket.sendall(line + b"\n")
        with host.connect() as root:
            root.socket.settimeout(15)
            assert root.call("export", **FOLDED)["total"]["value"] == exported(root)
        for connection in deaf[:-1]:
            connection.close()
        assert deaf[-1].receive()["result"]["total"]["value"] == exported(deaf[-1])
