-- The 20 functions that miss most across the fleet in the last day, for each kind of measurement.
-- Estimates and counts are ranked apart, and so are the counters of different CPUs.
SELECT event, source, native, if(source = 'hardware', cpu_model, '') AS counted_on,
	object, symbol, sum(value) AS total, unit, sum(samples) AS sampled, uniqExact(host) AS hosts
FROM cachemon.samples FINAL
WHERE time >= now() - 86400 AND source != 'software' AND NOT other
GROUP BY event, source, native, counted_on, unit, object, symbol
ORDER BY event, native, counted_on, total DESC
LIMIT 20 BY event, native, counted_on
