-- Each bucket holds its own stacks and evidence, so that its size is its own. The old_ tables are
-- emptied into the new ones, and then dropped, by daemon/store/upgrade.c.
DROP VIEW samples;
DROP INDEX stack_by_hash;
DROP INDEX evidence_by_hash;
ALTER TABLE stack RENAME TO old_stack;
ALTER TABLE evidence RENAME TO old_evidence;
ALTER TABLE detail RENAME TO old_detail;

-- Every build of a program has symbols of its own, but most of the same names.
CREATE TABLE name (
	id INTEGER PRIMARY KEY,
	hash INTEGER NOT NULL,
	name TEXT NOT NULL,
	linkage_name TEXT
);
CREATE INDEX name_by_hash ON name (hash);
INSERT INTO name SELECT NULL, name_hash, name, linkage_name FROM symbol GROUP BY 2, 3, 4;

-- The name '' is an object's code that has none or, at offset -1, what was folded away.
CREATE TABLE new_symbol (
	id INTEGER PRIMARY KEY,
	object_id INTEGER NOT NULL REFERENCES object,
	offset INTEGER NOT NULL,
	name_id INTEGER NOT NULL REFERENCES name,
	size INTEGER NOT NULL
);
INSERT INTO new_symbol
SELECT symbol.id, object_id, offset, name.id, size FROM symbol JOIN name
ON hash = name_hash AND name.name = symbol.name AND name.linkage_name IS symbol.linkage_name;
DROP TABLE symbol;
ALTER TABLE new_symbol RENAME TO symbol;
CREATE INDEX symbol_by_place ON symbol (object_id, offset);

-- How far its cells are folded: a level of daemon/store/folding.h.
ALTER TABLE bucket ADD COLUMN folding INTEGER NOT NULL DEFAULT 0;
-- Its span has not ended, and more children may be added to it.
ALTER TABLE bucket ADD COLUMN open INTEGER NOT NULL DEFAULT 0;
-- Its histogram had no room for every function, and so has rows for the whole host too.
ALTER TABLE bucket ADD COLUMN abridged INTEGER NOT NULL DEFAULT 0;
-- Its cells name more functions than its histogram does.
ALTER TABLE bucket ADD COLUMN fuller_cells INTEGER NOT NULL DEFAULT 0;
-- Roughly: the part of `bytes` that is its histogram's, and its share of the names that it uses.
ALTER TABLE bucket ADD COLUMN histogram_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE bucket ADD COLUMN name_bytes INTEGER NOT NULL DEFAULT 0;

-- A process has more than one row in a bucket if some of its samples came late.
CREATE TABLE detail (
	id INTEGER PRIMARY KEY,
	bucket_id INTEGER NOT NULL REFERENCES bucket,
	process_id INTEGER NOT NULL REFERENCES process,
	samples INTEGER NOT NULL,
	cells BLOB NOT NULL
);
CREATE INDEX detail_by_process ON detail (bucket_id, process_id, samples);

CREATE TABLE old_recording AS SELECT id, samples, diagnoses FROM recording;
CREATE TABLE new_recording (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	owner INTEGER NOT NULL,
	name TEXT NOT NULL,
	start INTEGER NOT NULL,
	end INTEGER NOT NULL,
	rate INTEGER NOT NULL,
	bytes INTEGER NOT NULL, -- roughly
	name_bytes INTEGER NOT NULL, -- its share of the names that it uses
	shortened INTEGER NOT NULL, -- samples whose stacks lost their outer callers for want of room
	UNIQUE (owner, name)
);
INSERT INTO new_recording SELECT id, owner, name, start, end, rate, 0, 0, 0 FROM recording;
DROP TABLE recording;
ALTER TABLE new_recording RENAME TO recording;

-- A recording's samples in order, some thousands to a row.
CREATE TABLE recording_part (
	id INTEGER PRIMARY KEY,
	recording_id INTEGER NOT NULL REFERENCES recording,
	moments BLOB NOT NULL,
	cells BLOB NOT NULL
);
CREATE INDEX recording_part_by_recording ON recording_part (recording_id);

-- The processes and symbols that a bucket or a recording refers to, so that unused ones can be
-- found without unpacking any cells.
CREATE TABLE usage (
	user INTEGER NOT NULL, -- a bucket's id, or a recording's negated
	ids BLOB NOT NULL
);
CREATE INDEX usage_by_user ON usage (user);

-- Each stored sample once, in the narrowest bucket that still holds it. Rows of `histogram` with
-- process 0 sum up the others, and match no process here.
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
	nullif(name.name, '') AS symbol,
	symbol.offset = -1 AS other,
	histogram.samples AS samples,
	histogram.value AS value
FROM bucket
JOIN histogram ON histogram.bucket_id = bucket.id
JOIN event ON event.id = histogram.event_id
JOIN process ON process.id = histogram.process_id
JOIN cgroup ON cgroup.id = process.cgroup_id
JOIN symbol ON symbol.id = histogram.symbol_id
JOIN name ON name.id = symbol.name_id
JOIN object ON object.id = symbol.object_id
WHERE bucket.finest;
