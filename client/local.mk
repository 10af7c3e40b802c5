bin_PROGRAMS += cachectl
cachectl_SOURCES = %D%/main.c
cachectl_LDADD = $(CLIENT_LIBS)

libclient_a_SOURCES += \
	%D%/connection.c %D%/counting.c %D%/event_columns.c %D%/filters.c %D%/keys.c \
	%D%/options.c %D%/program.c %D%/ratio_columns.c %D%/repeats.c %D%/report.c %D%/table.c \
	%D%/terminal.c %D%/timeline.c %D%/tree.c %D%/values.c %D%/whole_file.c

UNIT_TESTS += tests/unit/test_table
tests_unit_test_table_LDADD = $(CLIENT_LIBS) $(CMOCKA_LIBS)
