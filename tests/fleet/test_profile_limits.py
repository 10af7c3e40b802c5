"""Profiles for Pyroscope and Parca at their other limits, and scrapes in a row."""
import time

import pytest

from faults import EVERY_FAULT, toucher
from pods import Node
from profile_servers import (BURST_BYTES, LAG, MAX_LABEL_SETS, MAX_RECORDS, ROOMY_RATE,
                             scrape_profile, wanderer)
from protocol import SOURCE
from reports import value_of
from scraping import serve


@pytest.mark.parametrize("functions, name_bytes, depth", [(300, 20, 100), (3000, 1000, 0)],
                         ids=["deep stacks", "long names"])
def test_a_profile_that_is_too_many_bytes(host, functions, name_bytes, depth):
    program = wanderer(host, functions, name_bytes)
    serve(host, "--metrics-detail", "on", events=EVERY_FAULT, rate=ROOMY_RATE)
    host.run(program, 1000, 0)
    host.settle(after=1)
    host.run(program, 20000, depth)
    host.settle(after=LAG)
    profile = scrape_profile(host, "page-faults")
    symbols = host.query("symbol")
    print(profile.size, "bytes,", len(profile.records), "records.", profile.comments[-1])
    assert profile.total() == symbols["total"]["value"] > 20000
    assert profile.size > 0.8 * BURST_BYTES and len(profile.records) < MAX_RECORDS
    assert "Folded to fit" in profile.comments[-1]
    values = profile.by(lambda record: record.stack[0])
    assert values["hot"] == value_of(symbols, symbol="hot")
    assert (values["[other]"] > 0) == (name_bytes == 1000)


@pytest.mark.parametrize("pods, containers, named", [(110, 2, 110), (110, 3, 110), (300, 1, 160)])
def test_series_are_bounded_and_the_busiest_keep_their_labels(host, pods, containers, named):
    node, program = Node(host), toucher(host)
    cgroups = [node.container("shop", f"app{pod}a-0", f"c{number}").cgroup
               for pod in range(pods) for number in range(containers)]
    serve(host, "--metrics-detail", "on", *node.options, events=EVERY_FAULT)
    for cgroup in cgroups:
        host.run(program, 5000 if cgroup == cgroups[-1] else 1, cgroup=cgroup)
    host.settle(after=LAG)
    profile = scrape_profile(host, "page-faults")
    report = host.query("workload", workload="shop/*")
    assert profile.total() == host.query("comm")["total"]["value"]
    workloads = profile.by(lambda record: record.labels["workload"])
    kept = [row for row in report["rows"] if row["workload"] in workloads]
    assert len(kept) == named and all(workloads[row["workload"]] == row["value"] for row in kept)
    sets = profile.by(lambda record: (record.labels["workload"],
                                      record.labels.get("workload_container")))
    assert sets[f"shop/app{pods - 1}a", f"c{containers - 1}"] > 5000
    assert any("[other]" in labels for labels in sets) == (len(cgroups) > MAX_LABEL_SETS)


@pytest.mark.parametrize("seconds", [2, 3], ids=["as Alloy asks", "as Parca asks"])
def test_scrapes_every_three_seconds_add_up_to_the_history(host, seconds):
    program = host.compile("planted", SOURCE / "tests/rig/planted.c")
    serve(host, "--metrics-detail", "on", events="cpu-clock,mem-wait")
    # On the tick itself, so that some scrapes come before it and some after.
    start, scrapes = int(time.time()) + 1, {"cpu-clock": [], "mem-wait": []}
    for turn in range(8):
        time.sleep(max(0, start + 3 * turn + (0.2 if turn % 2 else -0.2) - time.time()))
        for event, profiles in scrapes.items():
            profiles.append(scrape_profile(host, event, f"seconds={seconds}"))
        if turn == 1:
            workload = host.spawn(program, "list", "faulty", 8000)
    assert workload.poll() == 0
    cpu, waits = (sum(profile.total() for profile in scrapes[event]) for event in scrapes)
    assert cpu == host.query("comm", event="cpu-clock")["total"]["value"] > 0
    causes = host.query("cause", event="mem-wait")
    print("waits scraped:", waits, "of", causes["total"]["value"])
    assert 0.95 * causes["total"]["value"] <= waits <= causes["total"]["value"]
    if not any(row["cause"] for row in causes["rows"]):
        pytest.skip("mem-wait found no cause on this machine just now")
    assert {record.labels.get("cause") for profile in scrapes["mem-wait"]
            for record in profile.records} >= {causes["rows"][0]["cause"]}
