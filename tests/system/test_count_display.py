"""How cachectl shows what only hardware counters give, from a daemon with canned replies."""
import json
import socket
import threading

from programs import CACHECTL, execute
from protocol import conform


def show(folder, result, *words):
    """Runs cachectl on `true`, and answers count_stop with `result`."""
    def serve():
        peer, _ = listener.accept()
        with peer, peer.makefile("rb") as lines:
            for request in map(json.loads, lines):
                method = request["method"]
                conform(f"{method}.params", request["params"])
                reply = conform(f"{method}.result",
                                result if method == "count_stop" else {"left_out": []})
                line = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": reply})
                peer.sendall(line.encode() + b"\n")

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "s"))
        listener.listen()
        listener.settimeout(20)
        server = threading.Thread(target=serve)
        server.start()
        done = execute(CACHECTL, "--socket", folder / "s", *words, "--", "true", "a b")
        server.join()
    print(done.stdout + done.stderr)
    return [" ".join(line.split()) for line in (done.stdout + done.stderr).splitlines()]


def reading(*counts, **more):
    return {"counts": list(counts), "left_out": [], "time": 1, "elapsed": 1, "ended": True,
            "notes": [], **more}


def count(event, value, state="exact", **more):
    return {"event": event, "value": value, "state": state, "coverage": 1, "user_only": False,
            "unit": event, "source": "hardware", "native": event, "generic": False,
            "description": "", **more}


def test_stat_marks_estimates_and_never_shows_a_missing_count_as_zero(tmp_path):
    lines = show(tmp_path, reading(
        count("cycles", 4000000, user_only=True),
        count("instructions", 2000000),
        count("llc-miss", 5000, "scaled", coverage=0.5, unit="misses", native="L3_MISS"),
        count("r1234", None, "dead"),
        count("hitm", None, "not-counted", coverage=0),
        count("faults", None, "not-counted", coverage=0, source="software")), "stat")
    assert lines[2:] == [
        "4,000,000 cycles user mode only",
        "2,000,000 instructions 0.50 a cycle",
        "~5,000 llc-miss 2.50 per 1,000 instructions; estimated from 50.0% of the time; L3_MISS",
        "<dead> r1234 it never fired: this CPU may not really count it",
        "<not-counted> hitm it never got a counter: see `cachectl pause`",
        "<not-counted> faults"]


def test_topdown_ends_with_the_command_to_run(tmp_path):
    lines = show(tmp_path, reading(topdown={
        "nodes": [{"name": "backend-bound", "parent": None, "share": 0.7, "description": "full"},
                  {"name": "memory-bound", "parent": "backend-bound", "share": 0.6,
                   "description": "waiting"}],
        "unit": "slots", "bottleneck": "memory-bound", "event": "llc-miss", "command": "",
        "coverage": 0.5, "elapsed": 1, "cpu": "AuthenticAMD-25-11", "model": "Zen 4",
        "notes": ["These are estimates."]}), "topdown")
    assert "Zen 4" in lines[0] and lines[3].startswith("memory-bound 60.0%")
    assert "These are estimates." in lines
    assert "memory-bound" in lines[-2]
    assert lines[-1] == "cachectl record --event llc-miss -- true 'a b'"
