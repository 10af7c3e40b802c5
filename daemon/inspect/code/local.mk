libdaemon_a_SOURCES += \
	%D%/code_jobs.c %D%/disassemble.c %D%/source_lines.c

UNIT_TESTS += tests/unit/test_listing
