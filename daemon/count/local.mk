libdaemon_a_SOURCES += \
	%D%/count_limits.c %D%/count_plan.c %D%/count_session.c %D%/count_target.c %D%/counting.c \
	%D%/record_session.c

UNIT_TESTS += tests/unit/collector/test_count_rights tests/unit/collector/test_counts
