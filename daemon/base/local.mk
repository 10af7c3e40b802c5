libbase_a_SOURCES += \
	daemon/base/cleanup.h \
	daemon/base/clock.h \
	daemon/base/containers.h \
	daemon/base/error.c daemon/base/error.h \
	daemon/base/host_clock.c daemon/base/host_clock.h \
	daemon/base/json.c daemon/base/json.h \
	daemon/base/log.c daemon/base/log.h \
	daemon/base/moment.c daemon/base/moment.h \
	daemon/base/paths.h \
	daemon/base/pool.c daemon/base/pool.h \
	daemon/base/sanitizer.c daemon/base/sanitizer.h \
	daemon/base/spelling.c daemon/base/spelling.h \
	daemon/base/text.c daemon/base/text.h \
	daemon/base/units.c daemon/base/units.h \
	daemon/base/wire.c daemon/base/wire.h

UNIT_TESTS += tests/unit/test_moment tests/unit/test_text tests/unit/test_units tests/unit/test_wire
libbase_a_SOURCES += \
	daemon/base/procfs.c daemon/base/procfs.h
