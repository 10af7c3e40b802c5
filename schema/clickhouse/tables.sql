-- Run on every server of a cluster named cachemon. docs/fleet.md describes the columns.
-- For one server with no cluster, pass it through `sed s/_local//g`. Each Distributed table then
-- has the name of one that exists, and is skipped.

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
	value UInt64,
	boot String,
	workload String,
	namespace Nullable(String),
	pod Nullable(String),
	container Nullable(String),
	causes Array(String),
	cause_values Array(UInt64)
) ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
ORDER BY (event, native, if(source = 'hardware', cpu_model, ''), service, object,
	ifNull(build_id, ''), ifNull(symbol, ''), other, host, bucket);

-- Copies replace each other only within a shard, so a host's rows always go to the same one.
CREATE TABLE IF NOT EXISTS cachemon.samples AS cachemon.samples_local
ENGINE = Distributed(cachemon, cachemon, samples_local, cityHash64(host));

-- A row for each bucket that has arrived. The shipper leaves out those that it finds here, since a
-- copy under another name, or on another shard, would replace nothing.
CREATE TABLE IF NOT EXISTS cachemon.shipped_local (
	bucket UInt64,
	boot String,
	host String,
	time DateTime('UTC')
) ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
ORDER BY (bucket, boot, host);

CREATE MATERIALIZED VIEW IF NOT EXISTS cachemon.note_shipped TO cachemon.shipped_local
AS SELECT DISTINCT bucket, boot, host, time FROM cachemon.samples_local;

-- For what arrived before there was that view.
INSERT INTO cachemon.shipped_local SELECT DISTINCT bucket, boot, host, time
FROM cachemon.samples_local WHERE time >= now() - 30 * 86400;

-- Last, so that no shipper trusts a list that is not yet whole.
CREATE TABLE IF NOT EXISTS cachemon.shipped AS cachemon.shipped_local
ENGINE = Distributed(cachemon, cachemon, shipped_local);
