libdaemon_a_SOURCES += \
	%D%/jit.c %D%/jit_code.c

UNIT_TESTS += tests/unit/inspector/test_jit
