-- A role for the shipper's user, which can read no count and no program's name.
-- Run on every server. ClickHouse 18.16 has no roles.

CREATE ROLE IF NOT EXISTS cachemon_shipper;

-- A server reaches its own shard as the same user, so the tables behind need the grants too.
GRANT INSERT ON cachemon.samples TO cachemon_shipper;
GRANT INSERT ON cachemon.samples_local TO cachemon_shipper;
GRANT SELECT ON cachemon.shipped TO cachemon_shipper;
GRANT SELECT ON cachemon.shipped_local TO cachemon_shipper;

-- An insert fills the view note_shipped with the rights of whoever inserts.
GRANT SELECT(bucket, boot, host, time) ON cachemon.samples_local TO cachemon_shipper;
