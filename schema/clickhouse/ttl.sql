-- How long rows are kept. Run on every server, and again after changing the days.
-- ClickHouse 18.16 has no TTL: there, drop the partitions of old days.

-- A day's parts are dropped whole, which spares rewriting them.
ALTER TABLE cachemon.samples_local MODIFY SETTING ttl_only_drop_parts = 1;
ALTER TABLE cachemon.samples_local MODIFY TTL time + INTERVAL 400 DAY;
ALTER TABLE cachemon.shipped_local MODIFY TTL time + INTERVAL 400 DAY;
