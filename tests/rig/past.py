"""Gives a daemon days of history in a second, by repeating a real run in hours gone by.

Only the finest buckets are made here. The daemon rolls them up and expires them itself.
"""
import contextlib
import sqlite3
import time

from waiting import wait_for

HOUR = 3600
DAY = 24 * HOUR
NS = 10**9
# Each table's column for the bucket, and its others.
TABLES = {"coverage": ("bucket_id", "event_id, covered, lost, made_up"),
          "histogram": ("bucket_id", "event_id, process_id, symbol_id, samples, value"),
          "detail": ("bucket_id", "process_id, samples, cells"),
          "usage": ("user", "ids")}


def delete_buckets(db, condition, *parameters):
    for table, (bucket, _) in TABLES.items():
        db.execute(f"DELETE FROM {table} WHERE {bucket} IN "
                   f"(SELECT id FROM bucket WHERE {condition})", parameters)
    db.execute(f"DELETE FROM bucket WHERE {condition}", parameters)


class Past:
    def __init__(self, host, **settings):
        """Takes what the daemon has sampled so far as the run. `settings` are for host.start()."""
        self.host, self.settings = host, settings
        assert host.stop() == 0
        with self.database() as db:
            self.run = [{table: db.execute(f"SELECT {others} FROM {table} WHERE {key} = ?",
                                           bucket).fetchall()
                         for table, (key, others) in TABLES.items()}
                        for bucket in db.execute("SELECT id FROM bucket WHERE tier = 0").fetchall()]
            delete_buckets(db, "1")
        self.this_hour = int(time.time()) // HOUR * HOUR

    @contextlib.contextmanager
    def database(self):
        with contextlib.closing(sqlite3.connect(self.host.database, timeout=40)) as db, db:
            yield db

    def start_of(self, hours_ago):
        return self.this_hour - hours_ago * HOUR

    def repeat_run(self, db, start):
        """Stretches it over ten minutes."""
        step = 600 * NS // len(self.run)
        for at, tables in enumerate(self.run):
            bucket = db.execute(
                "INSERT INTO bucket (tier, start, end, first_sequence, last_sequence, finest) "
                "VALUES (0, ?, ?, 0, 0, 1)", [start + at * step, start + (at + 1) * step]).lastrowid
            for table, rows in tables.items():
                for row in rows:
                    db.execute(f"INSERT INTO {table} ({', '.join(TABLES[table])}) "
                               f"VALUES (?{', ?' * len(row)})", [bucket, *row])

    def live(self, first, last, afresh=False):
        """Adds the hours from `first` hours ago to `last`. That one is too new to be closed."""
        def rolled_up():
            # Days are summed after hours, and old buckets expire in the same transaction.
            with self.database() as db:
                hours = dict(db.execute("SELECT start / ?, parent_id FROM bucket WHERE tier = 2",
                                        [NS]))
            return self.start_of(last) in hours and all(
                day for start, day in hours.items() if start < self.this_hour // DAY * DAY)

        assert not self.host.daemon or self.host.stop() == 0
        with self.database() as db:
            delete_buckets(db, "start >= ?", 0 if afresh else self.this_hour * NS)
            for hours_ago in range(first, last - 1, -1):
                self.repeat_run(db, self.start_of(hours_ago) * NS + 123456789)
        self.host.start(**self.settings)
        wait_for("the hours to be rolled up", rolled_up)
