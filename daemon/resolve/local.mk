libdaemon_a_SOURCES += daemon/resolve/wait_verdict.c daemon/resolve/wait_verdict.h
UNIT_TESTS += tests/unit/test_wait_verdict
