"""Writes waits with chosen diagnoses into a stopped daemon's database, as docs/storage.md has it.

Each lies on a real instruction: the one that took a page fault in a function of that name.
"""
import contextlib
import sqlite3

CAUSES = [None, "capacity", "conflict", "tlb", "bandwidth", "false-sharing", "true-sharing"]
LEVELS = [None, "shared-cache", "memory", "other-core"]
FIGURES = "use", "chaining", "huge_pages", "latency_ns", "page_size", "working_set", "span"
LOAD, STORE, ATOMIC = 1, 2, 3
MS = 10**6


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def signed(number):
    return varint(number * 2 if number >= 0 else -number * 2 - 1)


class Planter:
    def __init__(self, host, pid):
        """The daemon has sampled the process with page-faults, cpu-clock and mem-wait."""
        rows = host.query("object,address", pid=pid, event="page-faults", user=True)["rows"]
        self.host, self.pid = host, pid
        self.places = {row["symbol"]: row for row in rows}
        self.waits, self.cpu = [], []

    def wait(self, function, ms, cause=None, level=None, sharers=(), stride=0, **figures):
        """A sharer is a thread, a function, a use and an offset in the line."""
        self.waits.append((function, ms, (cause, level, sharers, stride, figures)))

    def cpu_time(self, function, ms):
        self.cpu.append((function, ms, (None, None, (), 0, {})))

    def locate(self, db, function):
        place = self.places[function]
        symbol, start = db.execute(
            "SELECT symbol.id, offset FROM symbol JOIN object ON object.id = object_id "
            "WHERE name = ? AND path = ?", [function, place["object"]]).fetchone()
        return symbol, start, place["offset"]

    def number(self, db, cause, level, sharers, stride, figures):
        evidence = 0
        if sharers or stride or figures:
            blob = b"".join(varint(figures.get(name, 0)) for name in FIGURES) + signed(stride)
            for thread, function, use, line_offset in sharers:
                symbol, start, offset = self.locate(db, function)
                blob += varint(symbol) + signed(offset - start) + bytes([use, line_offset, 8])
                blob += thread.encode() + b"\0"
            evidence = db.execute("INSERT INTO evidence VALUES (NULL, 0, ?)", [blob]).lastrowid
        return varint(evidence << 7 | LEVELS.index(level) << 4 | CAUSES.index(cause))

    def replace(self, db, name, cells):
        (event,) = db.execute("SELECT id FROM event WHERE name = ?", [name]).fetchone()
        bucket, process = db.execute(
            "SELECT bucket_id, process_id FROM histogram JOIN process ON process.id = process_id "
            "WHERE pid = ? AND symbol_id = ?",
            [self.pid, self.locate(db, self.waits[0][0])[0]]).fetchone()
        for table in "detail", "histogram":
            db.execute(f"DELETE FROM {table} WHERE event_id = ? AND process_id IN "
                       "(SELECT id FROM process WHERE pid = ?)", [event, self.pid])
        blob, numbers, last = b"", b"", (0, 0, 0)
        for function, ms, diagnosis in cells:
            symbol, _, offset = self.locate(db, function)
            blob += b"".join(map(signed, [symbol - last[0], offset - last[1], 0, ms,
                                          ms * (MS - last[2])]))
            numbers += self.number(db, *diagnosis)
            last = symbol, offset, MS
            db.execute("INSERT INTO histogram VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                       "samples = samples + excluded.samples, value = value + excluded.value",
                       [bucket, event, process, symbol, ms, ms * MS])
        db.execute("INSERT INTO detail VALUES (?, ?, ?, ?, ?)",
                   [bucket, event, process, blob, numbers])

    def plant(self):
        """In place of the process's real mem-wait and cpu-clock samples."""
        with contextlib.closing(sqlite3.connect(self.host.database)) as db, db:
            # Only the narrowest buckets are changed, so the daemon must sum them again.
            for table in "coverage", "histogram", "detail":
                db.execute(f"DELETE FROM {table} WHERE bucket_id IN "
                           "(SELECT id FROM bucket WHERE tier)")
            db.execute("DELETE FROM bucket WHERE tier")
            db.execute("UPDATE bucket SET parent_id = NULL")
            self.replace(db, "mem-wait", self.waits)
            self.replace(db, "cpu-clock", self.cpu)
