-- For tables that have no column `workload`. Run it once on every server, and then tables.sql.
-- No row is rewritten: those that are there read as empty in the new columns.

ALTER TABLE cachemon.samples_local
	ADD COLUMN boot String,
	ADD COLUMN workload String,
	ADD COLUMN namespace Nullable(String),
	ADD COLUMN pod Nullable(String),
	ADD COLUMN container Nullable(String),
	ADD COLUMN causes Array(String),
	ADD COLUMN cause_values Array(UInt64);

ALTER TABLE cachemon.samples
	ADD COLUMN boot String,
	ADD COLUMN workload String,
	ADD COLUMN namespace Nullable(String),
	ADD COLUMN pod Nullable(String),
	ADD COLUMN container Nullable(String),
	ADD COLUMN causes Array(String),
	ADD COLUMN cause_values Array(UInt64);
