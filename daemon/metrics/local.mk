libdaemon_a_SOURCES += \
	%D%/exposition.c %D%/labels.c %D%/series.c %D%/tally.c %D%/vitals.c

UNIT_TESTS += tests/unit/server/test_metrics
