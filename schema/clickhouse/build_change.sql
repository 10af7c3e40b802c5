-- The newest build of each object against the one before it, over the last week: the 20 functions
-- that changed most, for each kind of measurement. Builds are paired only within one workload and
-- container, since unrelated images share paths, and go by when it first ran them.
-- A function's value is divided by the CPU seconds of its whole build, which may have run on more
-- hosts or for longer. `significant` is a change beyond the 99% interval of the sample counts.
SELECT event, source, native, cpu_model, job AS workload, part AS container, object, symbol,
	base_build, target_build,
	round(base_value / base_cpu) AS base_per_cpu_second,
	round(target_value / target_cpu) AS target_per_cpu_second, unit,
	abs(target_value / target_cpu - base_value / base_cpu) >
		2.576 * (base_value + target_value) / sqrt(sampled * base_cpu * target_cpu)
		AS significant
FROM (
	SELECT event, source, native, unit, cpu_model, job, part, object, symbol,
		base_build, target_build, base_cpu, target_cpu, sum(build_samples) AS sampled,
		sumIf(build_value, build = base_build) AS base_value,
		sumIf(build_value, build = target_build) AS target_value
	FROM (
		SELECT event, source, native, unit, cpu_model, object, symbol,
			if(workload = '', service, workload) AS job, ifNull(container, '') AS part,
			ifNull(build_id, '') AS build, sum(value) AS build_value,
			sum(samples) AS build_samples
		FROM cachemon.samples FINAL
		WHERE time >= now() - 7 * 86400 AND source != 'software' AND NOT other
		GROUP BY event, source, native, unit, cpu_model, job, part, object, symbol, build
	) AS measured ALL INNER JOIN (
		SELECT cpu_model, job, part, object,
			arrayReverseSort(groupArray((first_run, build, cpu_seconds))) AS builds,
			builds[2].2 AS base_build, builds[2].3 AS base_cpu,
			builds[1].2 AS target_build, builds[1].3 AS target_cpu
		FROM (
			SELECT cpu_model, object, if(workload = '', service, workload) AS job,
				ifNull(container, '') AS part, ifNull(build_id, '') AS build,
				min(bucket) AS first_run, sum(value) / 1e9 AS cpu_seconds
			FROM cachemon.samples FINAL
			WHERE time >= now() - 7 * 86400 AND event = 'cpu-clock' AND build != ''
			GROUP BY cpu_model, job, part, object, build
		)
		GROUP BY cpu_model, job, part, object
		HAVING count() >= 2
	) AS pairs USING (cpu_model, job, part, object)
	WHERE build = base_build OR build = target_build
	GROUP BY event, source, native, unit, cpu_model, job, part, object, symbol,
		base_build, target_build, base_cpu, target_cpu
)
ORDER BY event, native, cpu_model, workload, container, object,
	abs(target_per_cpu_second - base_per_cpu_second) DESC
LIMIT 20 BY event, native, cpu_model, workload, container, object
