libdaemon_a_SOURCES += \
	%D%/derive_jobs.c %D%/inspector.c %D%/memory_budget.c %D%/sandbox.c

UNIT_TESTS += tests/unit/inspector/test_inspector tests/unit/inspector/test_memory_budget
