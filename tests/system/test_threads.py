"""Every kind of thread at work at once. `make check-tsan` runs this under ThreadSanitizer."""
import concurrent.futures

import pytest

from faults import EVERY_FAULT, stored_samples, toucher
from reports import samples_of
from scraping import scrape, serve
from waiting import wait_for

ROUNDS, TOUCHES = 6, 100


@pytest.fixture
def busy(host):
    """Starts the daemon, and gives the pid of a program that is always running."""
    serve(host, events=f"cpu-clock,mem-wait,{EVERY_FAULT}", rate=499)
    program = host.spawn(host.burner("endless", 600_000))
    host.query_until(lambda report: samples_of(report, symbol="endless"), "symbol",
                     event="cpu-clock")
    return program.pid


def test_reports_counts_recordings_and_writes_side_by_side(host, busy):
    image = toucher(host).read_bytes()
    copies = [host.dir / f"toucher{turn}" for turn in range(ROUNDS)]
    for copy in copies:
        copy.write_bytes(image)
        copy.chmod(0o755)
    clock = {"event": "cpu-clock", "pid": busy}
    brief = {"pid": busy, "for": 0.1}
    jobs = [
        lambda turn: host.run(copies[turn], TOUCHES),
        lambda turn: host.call("mark", name=f"turn{turn}"),
        lambda turn: host.call("status"),
        lambda turn: scrape(host),
        lambda turn: host.call("top", **clock)["rows"],
        lambda turn: host.call("query", by="stack,line", **clock)["rows"],
        lambda turn: host.call("annotate", symbol="endless", **clock),
        lambda turn: host.call("types", event="page-faults"),
        lambda turn: host.call("export", format="pprof", **clock),
        lambda turn: host.call("stat", event="task-clock", **brief),
        lambda turn: host.call("stat", event="page-faults", **brief),
        lambda turn: host.call("record", name=f"look{turn}", **brief),
    ]
    with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
        for results in pool.map(lambda job: [job(turn) for turn in range(ROUNDS)], jobs):
            assert all(results)
    wait_for("storing", lambda: stored_samples(host, "event = 'page-faults' AND symbol = 'touch'"),
             lambda stored: stored == ROUNDS * TOUCHES)
    assert len(host.call("recordings")["recordings"]) == ROUNDS
