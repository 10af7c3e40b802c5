libdaemon_a_SOURCES += \
	%D%/bpf_load.c %D%/event_plan.c %D%/sampling.c

UNIT_TESTS += tests/unit/test_bpf_load tests/unit/test_event_plan tests/unit/test_run_rules
