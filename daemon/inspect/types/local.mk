libdaemon_a_SOURCES += \
	daemon/inspect/debug_info.c daemon/inspect/debug_info.h \
	daemon/inspect/types/bit_fields.c daemon/inspect/types/bit_fields.h \
	daemon/inspect/types/catalog.c daemon/inspect/types/catalog.h \
	daemon/inspect/types/evidence.c daemon/inspect/types/evidence.h \
	daemon/inspect/types/field_path.c daemon/inspect/types/field_path.h \
	daemon/inspect/types/flow.c daemon/inspect/types/flow.h \
	daemon/inspect/types/homes.c daemon/inspect/types/homes.h \
	daemon/inspect/types/jobs.c daemon/inspect/types/jobs.h \
	daemon/inspect/types/jump_tables.c daemon/inspect/types/jump_tables.h \
	daemon/inspect/types/layout.c daemon/inspect/types/layout.h \
	daemon/inspect/types/lift_arm64.c \
	daemon/inspect/types/lift_x86.c \
	daemon/inspect/types/op.h \
	daemon/inspect/types/place.c daemon/inspect/types/place.h \
	daemon/inspect/types/program.c daemon/inspect/types/program.h \
	daemon/inspect/types/routine.c daemon/inspect/types/routine.h \
	daemon/inspect/types/sites.c daemon/inspect/types/sites.h \
	daemon/inspect/types/spelling.c daemon/inspect/types/spelling.h \
	daemon/inspect/types/state.c daemon/inspect/types/state.h \
	daemon/inspect/types/transfer.c daemon/inspect/types/transfer.h \
	daemon/inspect/types/type.c daemon/inspect/types/type.h \
	daemon/inspect/types/value.c daemon/inspect/types/value.h \
	daemon/inspect/types/variables.c daemon/inspect/types/variables.h \
	daemon/model/field_order.c daemon/model/field_order.h \
	daemon/model/site_types.c daemon/model/site_types.h \
	daemon/model/type_layout.c daemon/model/type_layout.h

UNIT_TESTS += tests/unit/test_field_order
noinst_PROGRAMS += tests/system/ask_types
tests_system_ask_types_LDADD = $(DAEMON_LIBS)
