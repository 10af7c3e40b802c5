"""Speaks to the socket, and holds whatever comes back to the protocol's JSON Schema."""
import functools
import json
import runpy
import socket
from pathlib import Path

import jsonschema

from waiting import PATIENCE

SOURCE = Path(__file__).resolve().parents[2]
SCHEMA = runpy.run_path(str(SOURCE / "schema/generate.py"))["schema"]()


@functools.cache
def validator(definition):
    assert definition in SCHEMA["$defs"], f"the schema does not define {definition}"
    return jsonschema.Draft202012Validator(
        {"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{definition}"})


def conform(definition, value):
    """Returns `value`, which must match a definition such as "query.result"."""
    fault = jsonschema.exceptions.best_match(validator(definition).iter_errors(value))
    if fault:
        raise AssertionError(f"not a {definition}: at {list(fault.absolute_path)}: {fault.message}")
    return value


class Refused(Exception):
    """The daemon answered with a JSON-RPC error."""

    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code, self.message = error["code"], error["message"]


class Connection:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self.lines = self.socket.makefile("rb")
        self.last_id = 0
        self.notifications = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.lines.close()
        self.socket.close()

    def receive(self):
        """The next response, or None once the daemon hangs up. Notifications are put aside."""
        while line := self.lines.readline():
            message = json.loads(line.decode("utf-8"))
            if "method" not in message:
                return conform("response", message)
            conform("notification", message)
            conform(f"{message['method']}.params", message["params"])
            self.notifications.append(message)
        return None

    def exchange(self, line):
        """Sends these bytes as a line, and returns the whole response."""
        self.socket.sendall(line + b"\n")
        return self.receive()

    def call(self, method, **params):
        """Returns the result, or raises Refused."""
        self.last_id += 1
        request = {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}
        response = self.exchange(json.dumps(request).encode())
        if response is None:
            raise ConnectionResetError("the daemon hung up")
        if "error" in response:
            raise Refused(response["error"])
        assert response["id"] == self.last_id
        conform(f"{method}.params", params)
        return conform(f"{method}.result", response["result"])
