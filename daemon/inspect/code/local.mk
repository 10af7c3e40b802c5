libdaemon_a_SOURCES += \
	%D%/code_jobs.c %D%/disassemble.c %D%/lines.c

UNIT_TESTS += tests/unit/inspector/test_listing
