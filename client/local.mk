bin_PROGRAMS += cachectl
cachectl_SOURCES = client/main.c
cachectl_LDADD = $(CLIENT_LIBS)

CLIENT_LIBS = libclient.a $(BASE_LIBS) $(CURSES_LIBS)
AM_CPPFLAGS += $(CURSES_CFLAGS)

noinst_LIBRARIES += libclient.a
libclient_a_SOURCES = \
	client/command.h client/commands.def \
	client/connection.c client/connection.h \
	client/filters.c client/filters.h \
	client/keys.c client/keys.h \
	client/options.c client/options.h \
	client/report.c client/report.h \
	client/table.c client/table.h \
	client/terminal.c client/terminal.h \
	client/timeline.c client/timeline.h \
	client/top/frame.c client/top/frame.h \
	client/top/input.c client/top/input.h \
	client/top/live.c client/top/live.h \
	client/top/screen.c client/top/screen.h \
	client/top/view.c client/top/view.h \
	client/tree.c client/tree.h \
	client/values.c client/values.h \
	client/whole_file.c client/whole_file.h

libclient_a_SOURCES += client/counting.c client/counting.h client/program.c client/program.h \
	client/repeats.c client/repeats.h
libclient_a_SOURCES += client/commands/events.c client/commands/stat.c client/commands/topdown.c
libclient_a_SOURCES += client/commands/diff.c
libclient_a_SOURCES += client/commands/export.c
libclient_a_SOURCES += client/commands/mark.c
libclient_a_SOURCES += \
	client/annotate/sheet.c client/annotate/sheet.h \
	client/annotate/sources.c client/annotate/sources.h \
	client/commands/annotate.c client/commands/icache.c client/commands/order.c \
	client/top/pager.c client/top/pager.h
libclient_a_SOURCES += client/commands/pause.c
libclient_a_SOURCES += client/ratio_columns.c client/ratio_columns.h
libclient_a_SOURCES += client/commands/query.c
libclient_a_SOURCES += client/commands/record.c
libclient_a_SOURCES += client/commands/status.c
libclient_a_SOURCES += client/commands/top.c
libclient_a_SOURCES += client/commands/layout.c client/commands/types.c \
	client/event_columns.c client/event_columns.h

UNIT_TESTS += tests/unit/test_table
tests_unit_test_table_LDADD = $(CLIENT_LIBS) $(CMOCKA_LIBS)
