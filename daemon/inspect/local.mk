libdaemon_a_SOURCES += \
	daemon/inspect/elf_file.c daemon/inspect/elf_file.h \
	daemon/inspect/identity.c daemon/inspect/identity.h \
	daemon/inspect/inspector.c daemon/inspect/inspector.h \
	daemon/inspect/job.c daemon/inspect/job.h daemon/inspect/job_table.c \
	daemon/inspect/sandbox.c daemon/inspect/sandbox.h

UNIT_TESTS += tests/unit/test_inspector
EXTRA_DIST += tests/unit/inspection.h
