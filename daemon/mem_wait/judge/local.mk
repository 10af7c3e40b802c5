libdaemon_a_SOURCES += \
	%D%/mem_wait.c %D%/pending_waits.c %D%/wait_verdict.c

UNIT_TESTS += tests/unit/test_pending_waits tests/unit/test_wait_verdict
