libdaemon_a_SOURCES += \
	%D%/pod_names.c %D%/recorder.c %D%/resolver.c %D%/unwind_cache.c %D%/unwind_pool.c

UNIT_TESTS += tests/unit/server/test_unwind_pool tests/unit/server/test_workloads
