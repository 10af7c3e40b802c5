-- Why each workload waited on memory in the last day: the 100 costliest pairs of workload and cause.
-- These are mem-wait's estimates of time, not counts of misses. `unsure` is the waiting that has no
-- cause. `share_of_cpu` is of the workload's CPU time on the hosts that saw it wait.
SELECT job AS workload, cause, round(waited / 1e9, 1) AS estimated_seconds,
	round(waited / cpu, 3) AS share_of_cpu, hosts
FROM (
	SELECT if(workload = '', service, workload) AS job, cause, sum(part) AS waited,
		uniqExact(host) AS hosts
	FROM cachemon.samples FINAL
	ARRAY JOIN arrayPushBack(causes, 'unsure') AS cause,
		arrayPushBack(cause_values, toUInt64(value - arraySum(cause_values))) AS part
	WHERE time >= now() - 86400 AND event = 'mem-wait' AND part > 0
	GROUP BY job, cause
) AS waits ALL INNER JOIN (
	SELECT job, sum(cpu_here) AS cpu
	FROM (
		SELECT if(workload = '', service, workload) AS job, host,
			sumIf(value, event = 'cpu-clock') AS cpu_here
		FROM cachemon.samples FINAL
		WHERE time >= now() - 86400 AND event IN ('cpu-clock', 'mem-wait')
		GROUP BY job, host
		HAVING countIf(event = 'mem-wait') > 0
	)
	GROUP BY job
) AS busy USING job
ORDER BY waited DESC
LIMIT 100
