libdaemon_a_SOURCES += \
	%D%/inspector.c %D%/sandbox.c

UNIT_TESTS += tests/unit/inspector/test_inspector
