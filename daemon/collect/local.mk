libdaemon_a_SOURCES += \
	%D%/collector.c %D%/cpu_budget.c %D%/governor.c %D%/perf_events.c %D%/sampled_event.c

UNIT_TESTS += tests/unit/collector/test_governor
