libdaemon_a_SOURCES += \
	daemon/model/elf_identity.c daemon/model/elf_identity.h \
	daemon/model/jit_table.c daemon/model/jit_table.h \
	daemon/model/symbol_table.c daemon/model/symbol_table.h
libdaemon_a_SOURCES += daemon/model/unwind_table.c daemon/model/unwind_table.h

libdaemon_a_SOURCES += \
	daemon/model/file_copy.c daemon/model/file_copy.h \
	daemon/model/hot_loop.c daemon/model/hot_loop.h \
	daemon/model/line_table.c daemon/model/line_table.h \
	daemon/model/listing.c daemon/model/listing.h \
	daemon/model/offset_list.c daemon/model/offset_list.h

libdaemon_a_SOURCES += \
	daemon/model/call_order.c daemon/model/call_order.h \
	daemon/model/elf_survey.h \
	daemon/model/footprint.c daemon/model/footprint.h \
	daemon/model/jit_code.h
UNIT_TESTS += tests/unit/test_code_layout
libdaemon_a_SOURCES += daemon/model/site.c daemon/model/site.h
libdaemon_a_SOURCES += \
	daemon/model/batch.c daemon/model/batch.h \
	daemon/model/code.c daemon/model/code.h \
	daemon/model/event.h \
	daemon/model/event_list.h \
	daemon/model/path_parts.c daemon/model/path_parts.h \
	daemon/model/process.c daemon/model/process.h
libdaemon_a_SOURCES += daemon/model/recording.h
libdaemon_a_SOURCES += daemon/model/source_name.c daemon/model/source_name.h
libdaemon_a_SOURCES += daemon/model/cgroup_v1.c daemon/model/cgroup_v1.h
UNIT_TESTS += tests/unit/test_cgroup_v1
