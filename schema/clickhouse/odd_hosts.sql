-- Hosts that differ from their peers in the last day: from those that ran the same service on the
-- same CPU model. It compares value for each second of CPU time, so busy is not mistaken for bad.
-- It lists a host that is 1.5 times above or below the median of three or more, if that is also
-- more than three standard errors of its sample count.
SELECT event, source, native, cpu_model, service, host, round(rate) AS per_cpu_second,
	round(usual) AS peers_median, unit, round(rate / usual, 2) AS ratio, length(hosts) AS peers
FROM (
	SELECT event, source, native, unit, cpu_model, service,
		quantileExact(0.5)(value_sum / cpu_seconds) AS usual,
		groupArray(host) AS hosts, groupArray(value_sum / cpu_seconds) AS rates,
		groupArray(sampled) AS counts
	FROM (
		SELECT event, source, native, unit, cpu_model, service, host,
			sum(value) AS value_sum, sum(samples) AS sampled
		FROM cachemon.samples FINAL
		WHERE time >= now() - 86400 AND source != 'software'
		GROUP BY event, source, native, unit, cpu_model, service, host
	) AS measured ALL INNER JOIN (
		SELECT cpu_model, service, host, sum(value) / 1e9 AS cpu_seconds
		FROM cachemon.samples FINAL
		WHERE time >= now() - 86400 AND event = 'cpu-clock'
		GROUP BY cpu_model, service, host
		HAVING sum(samples) >= 1000
	) AS busy USING (cpu_model, service, host)
	GROUP BY event, source, native, unit, cpu_model, service
	HAVING count() >= 3
)
ARRAY JOIN hosts AS host, rates AS rate, counts AS sampled_here
WHERE abs(log(rate / usual)) > greatest(log(1.5), 3 / sqrt(sampled_here * greatest(1, usual / rate)))
ORDER BY abs(log(rate / usual)) DESC
LIMIT 100
