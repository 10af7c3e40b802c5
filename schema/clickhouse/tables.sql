-- Run on every server of a cluster named cachemon. docs/fleet.md describes the columns.

CREATE DATABASE IF NOT EXISTS cachemon;

-- A row that is shipped again has the same key and replaces itself, so always read with FINAL.
-- A software event's key leaves out cpu_model, which changes when a host moves.
-- Names come early in the key, so that they are stored in long runs.
CREATE TABLE IF NOT EXISTS cachemon.samples_local (
	host String,
	cpu_model String,
	bucket UInt64,
	time DateTime('UTC'),
	seconds Float32,
	covered Float32,
	event String,
	native String,
	unit String,
	source String,
	service String,
	object String,
	build_id Nullable(String),
	symbol Nullable(String),
	other UInt8,
	samples UInt64,
	value UInt64
) ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
ORDER BY (event, native, if(source = 'hardware', cpu_model, ''), service, object,
	ifNull(build_id, ''), ifNull(symbol, ''), other, host, bucket);

-- Copies replace each other only within a shard, so a host's rows always go to the same one.
CREATE TABLE IF NOT EXISTS cachemon.samples AS cachemon.samples_local
ENGINE = Distributed(cachemon, cachemon, samples_local, cityHash64(host));
