-- Hosts that differ from their peers in the last day: from those that ran the same workload on the
-- same CPU model. It compares value for each second of CPU time, so busy is not mistaken for bad.
-- It lists a host that is 1.5 times above or below the median of three or more, if that is also
-- more than three standard errors of its sample count.
SELECT event, source, native, cpu_model, job AS workload, host, round(rate) AS per_cpu_second,
	round(usual) AS peers_median, unit, round(rate / usual, 2) AS ratio, length(hosts) AS peers
FROM (
	SELECT event, source, native, unit, cpu_model, job,
		quantileExact(0.5)(value_sum / cpu_seconds) AS usual,
		groupArray(host) AS hosts, groupArray(value_sum / cpu_seconds) AS rates,
		groupArray(sampled) AS counts
	FROM (
		SELECT event, source, native, unit, cpu_model, host,
			if(workload = '', service, workload) AS job,
			sum(value) AS value_sum, sum(samples) AS sampled
		FROM cachemon.samples FINAL
		WHERE time >= now() - 86400 AND source != 'software'
		GROUP BY event, source, native, unit, cpu_model, job, host
	) AS measured ALL INNER JOIN (
		SELECT cpu_model, host, if(workload = '', service, workload) AS job,
			sum(value) / 1e9 AS cpu_seconds
		FROM cachemon.samples FINAL
		WHERE time >= now() - 86400 AND event = 'cpu-clock'
		GROUP BY cpu_model, job, host
		HAVING sum(samples) >= 1000
	) AS busy USING (cpu_model, job, host)
	GROUP BY event, source, native, unit, cpu_model, job
	HAVING count() >= 3
)
ARRAY JOIN hosts AS host, rates AS rate, counts AS sampled_here
WHERE abs(log(rate / usual)) > greatest(log(1.5), 3 / sqrt(sampled_here * greatest(1, usual / rate)))
ORDER BY abs(log(rate / usual)) DESC
LIMIT 100
