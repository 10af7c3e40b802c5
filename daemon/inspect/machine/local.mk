libdaemon_a_SOURCES += \
	%D%/decoder.c %D%/registers.c

UNIT_TESTS += tests/unit/inspector/test_machine
