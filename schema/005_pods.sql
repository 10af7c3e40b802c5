-- The Kubernetes pod that a cgroup belongs to. All are NULL if it is in none.
ALTER TABLE cgroup ADD COLUMN namespace TEXT;
ALTER TABLE cgroup ADD COLUMN pod TEXT;
ALTER TABLE cgroup ADD COLUMN container TEXT; -- NULL too for the pod's sandbox
ALTER TABLE cgroup ADD COLUMN workload TEXT;

DROP VIEW samples;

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
	histogram.value AS value,
	cgroup.namespace AS namespace,
	cgroup.pod AS pod,
	cgroup.container AS container
FROM bucket
JOIN histogram ON histogram.bucket_id = bucket.id
JOIN event ON event.id = histogram.event_id
JOIN process ON process.id = histogram.process_id
JOIN cgroup ON cgroup.id = process.cgroup_id
JOIN symbol ON symbol.id = histogram.symbol_id
JOIN name ON name.id = symbol.name_id
JOIN object ON object.id = symbol.object_id
WHERE bucket.finest;
