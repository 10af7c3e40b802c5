libdaemon_a_SOURCES += \
	%D%/bpf_load.c %D%/count_logs.c %D%/event_plan.c %D%/sampling.c

UNIT_TESTS += tests/unit/collector/test_bpf_load tests/unit/collector/test_event_plan \
	tests/unit/collector/test_run_rules tests/unit/collector/test_short_rule
