-- Times are nanoseconds since the epoch. docs/storage.md describes the view and the blobs.

CREATE TABLE progress (
	sequence INTEGER NOT NULL -- the last of the daemon's one-second batches that is stored
);
INSERT INTO progress VALUES (0);

-- A name means one thing only with its encoding and CPU, so unlike events never share a row.
CREATE TABLE event (
	id INTEGER PRIMARY KEY,
	name TEXT NOT NULL,
	native TEXT NOT NULL,
	cpu TEXT NOT NULL,
	config INTEGER NOT NULL,
	config1 INTEGER NOT NULL,
	precise INTEGER NOT NULL,
	generic INTEGER NOT NULL,
	source INTEGER NOT NULL, -- 0 hardware, 1 software, 2 estimate
	unit TEXT NOT NULL,
	description TEXT NOT NULL,
	UNIQUE (name, native, cpu, config, config1, precise)
);

CREATE TABLE cgroup (
	id INTEGER PRIMARY KEY,
	path TEXT NOT NULL UNIQUE
);

-- A process that changed user or cgroup has several rows with one identity.
CREATE TABLE process (
	id INTEGER PRIMARY KEY,
	identity INTEGER NOT NULL, -- a hash of its boot, pid, start and count of execs
	uid INTEGER NOT NULL,
	cgroup_id INTEGER NOT NULL REFERENCES cgroup,
	life INTEGER NOT NULL, -- the same hash without the execs
	pid INTEGER NOT NULL, -- 0: small processes of this comm, user and cgroup, folded together
	comm TEXT NOT NULL,
	started INTEGER NOT NULL,
	named INTEGER NOT NULL, -- when it had this comm, counted from its boot
	inner_pids BLOB, -- in PID namespaces below the daemon's
	folded_at INTEGER NOT NULL DEFAULT 0,
	UNIQUE (identity, uid, cgroup_id)
);
CREATE INDEX process_by_pid ON process (pid);

CREATE TABLE object (
	id INTEGER PRIMARY KEY,
	path TEXT NOT NULL,
	digest TEXT NOT NULL,
	kind INTEGER NOT NULL, -- 0 file, 1 kernel, 2 vDSO, 3 JIT, 4 unknown
	build_id TEXT,
	advice TEXT,
	UNIQUE (path, digest, kind)
);

-- The name '' is an object's code that has none or, at offset -1, what was folded away.
CREATE TABLE symbol (
	id INTEGER PRIMARY KEY,
	object_id INTEGER NOT NULL REFERENCES object,
	offset INTEGER NOT NULL,
	name_hash INTEGER NOT NULL,
	name TEXT NOT NULL,
	linkage_name TEXT,
	size INTEGER NOT NULL
);
CREATE INDEX symbol_by_place ON symbol (object_id, offset, name_hash);

CREATE TABLE stack (
	id INTEGER PRIMARY KEY,
	hash INTEGER NOT NULL,
	callers BLOB NOT NULL
);
CREATE INDEX stack_by_hash ON stack (hash);

-- A bucket is copied into a wider parent once the parent's time has passed, and is later deleted.
CREATE TABLE bucket (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	tier INTEGER NOT NULL, -- 0 --interval, 1 five minutes, 2 an hour, 3 a day
	start INTEGER NOT NULL,
	end INTEGER NOT NULL,
	first_sequence INTEGER NOT NULL,
	last_sequence INTEGER NOT NULL,
	parent_id INTEGER REFERENCES bucket,
	finest INTEGER NOT NULL, -- no narrower buckets hold the same samples
	folded INTEGER NOT NULL DEFAULT 0, -- some rows did not fit under the tier's caps
	marked INTEGER NOT NULL DEFAULT 0, -- it ends at a mark, and so does its parent
	bytes INTEGER NOT NULL DEFAULT 0 -- roughly
);
CREATE INDEX bucket_by_parent ON bucket (parent_id, tier);

CREATE TABLE coverage (
	bucket_id INTEGER NOT NULL REFERENCES bucket,
	event_id INTEGER NOT NULL REFERENCES event,
	covered INTEGER NOT NULL, -- how long the event was really sampled
	lost INTEGER NOT NULL,
	made_up INTEGER NOT NULL DEFAULT 0, -- of `covered`: multiplexed or throttled, and scaled for
	PRIMARY KEY (bucket_id, event_id)
) WITHOUT ROWID;

CREATE TABLE histogram (
	bucket_id INTEGER NOT NULL REFERENCES bucket,
	event_id INTEGER NOT NULL REFERENCES event,
	process_id INTEGER NOT NULL REFERENCES process,
	symbol_id INTEGER NOT NULL REFERENCES symbol,
	samples INTEGER NOT NULL,
	value INTEGER NOT NULL,
	PRIMARY KEY (bucket_id, event_id, process_id, symbol_id)
) WITHOUT ROWID;

-- The same samples, by offset and stack under each symbol.
CREATE TABLE detail (
	bucket_id INTEGER NOT NULL REFERENCES bucket,
	event_id INTEGER NOT NULL REFERENCES event,
	process_id INTEGER NOT NULL REFERENCES process,
	cells BLOB NOT NULL,
	UNIQUE (bucket_id, event_id, process_id)
);

-- Owner 0 is shared by root and the cachemon group; any other is a uid.
CREATE TABLE mark (
	id INTEGER PRIMARY KEY,
	owner INTEGER NOT NULL,
	name TEXT NOT NULL,
	time INTEGER NOT NULL,
	UNIQUE (owner, name)
);

CREATE TABLE boot (
	id INTEGER PRIMARY KEY,
	boot_id TEXT NOT NULL UNIQUE,
	start INTEGER NOT NULL -- when the daemon first ran in it
);

CREATE TABLE recording (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	owner INTEGER NOT NULL,
	name TEXT NOT NULL,
	start INTEGER NOT NULL,
	end INTEGER NOT NULL,
	rate INTEGER NOT NULL,
	samples BLOB NOT NULL,
	UNIQUE (owner, name)
);

CREATE TABLE recording_event (
	recording_id INTEGER NOT NULL REFERENCES recording,
	position INTEGER NOT NULL, -- the last is the one that was asked for
	event_id INTEGER NOT NULL REFERENCES event,
	lost INTEGER NOT NULL,
	PRIMARY KEY (recording_id, position)
) WITHOUT ROWID;

-- Each stored sample once, in the narrowest bucket that still holds it.
CREATE VIEW samples AS
SELECT bucket.start / 1000000000 AS time,
	(bucket.end - bucket.start) / 1e9 AS seconds,
	event.name AS event,
	event.native AS native,
	nullif(process.pid, 0) AS pid,
	process.comm AS comm,
	nullif(process.started, 0) / 1000000000 AS started,
	process.uid AS uid,
	cgroup.path AS cgroup,
	object.path AS object,
	object.build_id AS build_id,
	nullif(symbol.name, '') AS symbol,
	symbol.offset = -1 AS other,
	histogram.samples AS samples,
	histogram.value AS value
FROM bucket
JOIN histogram ON histogram.bucket_id = bucket.id
JOIN event ON event.id = histogram.event_id
JOIN process ON process.id = histogram.process_id
JOIN cgroup ON cgroup.id = process.cgroup_id
JOIN symbol ON symbol.id = histogram.symbol_id
JOIN object ON object.id = symbol.object_id
WHERE bucket.finest;
