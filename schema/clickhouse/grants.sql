-- A role for the shipper's user, which cannot read any samples. Run on every server.
-- ClickHouse 18.16 has no roles.

CREATE ROLE IF NOT EXISTS cachemon_shipper;

-- A server reaches its own shard as the same user, so the tables behind need the grants too.
GRANT INSERT ON cachemon.samples TO cachemon_shipper;
GRANT INSERT ON cachemon.samples_local TO cachemon_shipper;
GRANT SELECT ON cachemon.shipped TO cachemon_shipper;
GRANT SELECT ON cachemon.shipped_local TO cachemon_shipper;
