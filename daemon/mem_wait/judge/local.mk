libdaemon_a_SOURCES += \
	%D%/mem_wait.c %D%/pending_waits.c %D%/wait_verdict.c

UNIT_TESTS += tests/unit/server/test_pending_waits tests/unit/server/test_wait_verdict
