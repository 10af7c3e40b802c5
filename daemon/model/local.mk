libdaemon_a_SOURCES += \
	%D%/batch.c %D%/cgroup_path.c %D%/code.c %D%/cpu_cache.c %D%/diagnosis.c %D%/pod.c \
	%D%/process.c %D%/reading.c %D%/runtime_notes.c %D%/thread.c

UNIT_TESTS += tests/unit/test_cpu_cache
