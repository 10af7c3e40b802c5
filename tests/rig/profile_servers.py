"""Scrapes as Alloy and Parca do, and asserts the rules that their source gives.

docs/profile-servers.md names the versions. Neither server is run.
"""
import contextlib
import http.client
import re
import time

from pprof_file import Profile
from waiting import PATIENCE

LAG = 3  # seconds by which a profile ends before the last tick
ROOMY_RATE = 10000  # BPF's map is sized by the rate, and must hold a second of page faults
MAX_RECORDS, BURST_BYTES, MAX_DEPTH, MAX_TEXT, MAX_LABEL_SETS = 16000, 2 << 20, 1000, 65535, 256
MAX_LABELS, MAX_LABEL_NAME, MAX_LABEL_VALUE = 30, 1024, 2048
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
# The scrapers set the first four, and relabelling for Kubernetes usually the rest.
TARGET_LABELS = {"__name__", "job", "instance", "service_name",
                 "namespace", "pod", "container", "node", "service"}


def assert_pyroscope_takes(profile):
    assert len(profile.records) <= MAX_RECORDS
    assert profile.size + MAX_LABELS * (MAX_LABEL_NAME + MAX_LABEL_VALUE) <= BURST_BYTES
    assert -3600 < profile.time / 1e9 - time.time() < 600
    assert profile.strings[0] == ""
    assert max(len(text.encode()) for text in profile.strings) <= MAX_TEXT
    assert profile.types and not any("-" in name for name, _ in profile.types)
    for record in profile.records:
        assert 0 < len(record.stack) <= MAX_DEPTH and all(record.stack)
        # It drops a record with a negative value, which reads as a huge one here.
        assert len(record.values) == len(profile.types) and 0 < record.values[0] < 2**63
    label_sets = {tuple(record.labels.items()) for record in profile.records}
    assert len(label_sets) <= MAX_LABEL_SETS
    for labels in label_sets:
        assert len(labels) + len(TARGET_LABELS) <= MAX_LABELS
        for name, value in labels:
            assert NAME.fullmatch(name) and name not in TARGET_LABELS | {"pid"}
            assert 0 < len(value.encode()) <= MAX_LABEL_VALUE
    # Otherwise it would look for names itself.
    assert all(mapping.number(7) for mapping in profile.mappings)


def assert_parca_takes(profile):
    for table in profile.mappings, profile.locations, profile.functions:
        assert [entry.number(1) for entry in table] == list(range(1, len(table) + 1))
    # These make up the name that is queried.
    for name, unit in *profile.types, profile.period_type:
        assert NAME.fullmatch(name) and NAME.fullmatch(unit)
    # It would show this type multiplied by the period, under the period's type.
    assert ("samples", "count") not in profile.types
    assert profile.duration > 0 or not profile.records
    for location in profile.locations:
        assert location.number(2) <= len(profile.mappings)
        assert location[4] and not location.number(3), "it would be symbolised again"


def scrape_profile(host, event, query="seconds=60"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", host.port, PATIENCE)) as link:
        link.request("GET", f"/profiles/{event}?{query}",
                     headers={"User-Agent": "Alloy", "Accept-Encoding": "gzip"})
        reply = link.getresponse()
        body = reply.read()
    assert reply.status == 200, body
    assert reply.headers["Content-Type"] == "application/octet-stream"
    assert "Content-Encoding" not in reply.headers
    profile = Profile(body)
    assert_pyroscope_takes(profile)
    assert_parca_takes(profile)
    return profile


WANDERER = """
typedef void step(int depth);
static step *const steps[];
static volatile char *page;
static volatile int keep;
#define FAULT() (madvise((void *)page, 4096, MADV_DONTNEED), *page = 1)
#define STEP(name) NAMED void name(int depth) { \\
    if (depth) steps[rand() % STEPS](depth - 1); else FAULT(); keep = __LINE__; }
FUNCTIONS
NAMED void hot(void) { FAULT(); }
NAMED void bottom(void) { FAULT(); }
NAMED void dive(int depth) { if (depth) dive(depth - 1); else bottom(); keep = 0; }
int main(int argc, char **argv) {
    page = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < atoi(argv[1]); i++) {
        steps[rand() % STEPS](atoi(argv[2]));
        if (i % 10 == 0) hot();
        if (i % 1000 == 0) dive(1010);
        if (i % 100 == 0) usleep(atoi(argv[2]) * 100 + 2000);
    }
}"""


def wanderer(host, functions, name_bytes):
    """`wanderer N DEPTH` faults under N random stacks, and in `hot` and `bottom` under one each."""
    names = [f"step{n}_".ljust(name_bytes, "x") for n in range(functions)]
    text = "".join(f"STEP({name})\n" for name in names)
    text += f"static step *const steps[] = {{ {','.join(names)} }};"
    return host.compile("wanderer", WANDERER.replace("FUNCTIONS", text), f"-DSTEPS={functions}",
                        "-O0", "-g0")
