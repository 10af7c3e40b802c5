"""Gives a daemon days of history in a second, by repeating a real run in hours gone by.

Only the finest buckets are made here. The daemon rolls them up and expires them itself.
"""
import contextlib
import sqlite3
import time

from waiting import wait_for

HOUR = 3600
NS = 10**9
TABLES = "coverage", "histogram", "detail"


class Past:
    def __init__(self, host, **settings):
        """Takes what the daemon has sampled so far as the run. `settings` are for host.start()."""
        self.host, self.settings = host, settings
        assert host.stop() == 0
        with self.database() as db:
            self.run = [{table: db.execute(f"SELECT * FROM {table} WHERE bucket_id = ?",
                                           bucket).fetchall() for table in TABLES}
                        for bucket in db.execute("SELECT id FROM bucket WHERE tier = 0").fetchall()]
            self.delete(db, since=0)
        self.this_hour = int(time.time()) // HOUR * HOUR

    @contextlib.contextmanager
    def database(self):
        with contextlib.closing(sqlite3.connect(self.host.database, timeout=40)) as db, db:
            yield db

    @staticmethod
    def delete(db, since):
        db.execute("DELETE FROM bucket WHERE start >= ?", [since * NS])
        for table in TABLES:
            db.execute(f"DELETE FROM {table} WHERE bucket_id NOT IN (SELECT id FROM bucket)")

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
                for _, *row in rows:
                    db.execute(f"INSERT INTO {table} VALUES (?{', ?' * len(row)})", [bucket, *row])

    def live(self, first, last, afresh=False):
        """Adds the hours from `first` hours ago to `last`. That one is too new to be closed."""
        def rolled_up():
            with self.database() as db:
                return db.execute("SELECT 1 FROM bucket WHERE tier = 2 AND start / ? = ?",
                                  [NS, self.start_of(last)]).fetchall()

        assert not self.host.daemon or self.host.stop() == 0
        with self.database() as db:
            self.delete(db, since=0 if afresh else self.this_hour)
            for hours_ago in range(first, last - 1, -1):
                self.repeat_run(db, self.start_of(hours_ago) * NS + 123456789)
        self.host.start(**self.settings)
        wait_for("the hours to be rolled up", rolled_up)
