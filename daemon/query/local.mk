libdaemon_a_SOURCES += \
	daemon/query/bucket_plan.c daemon/query/bucket_plan.h \
	daemon/query/event_choice.c daemon/query/event_choice.h \
	daemon/query/grouping.c daemon/query/grouping.h \
	daemon/query/key.h \
	daemon/query/key_code.c \
	daemon/query/key_process.c \
	daemon/query/key_stack.c \
	daemon/query/key_time.c \
	daemon/query/keys.c \
	daemon/query/processes.c daemon/query/processes.h \
	daemon/query/profile.c daemon/query/profile.h \
	daemon/query/query.c daemon/query/query.h \
	daemon/query/report_query.c \
	daemon/query/report_status.c \
	daemon/query/report_top.c \
	daemon/query/selection.c daemon/query/selection.h \
	daemon/query/settle.c daemon/query/settle.h \
	daemon/query/summary.c

libdaemon_a_SOURCES += \
	daemon/query/key_line.c daemon/query/key_line.h \
	daemon/query/object_files.c daemon/query/object_files.h \
	daemon/query/sites.c daemon/query/sites.h \
	daemon/query/stored_path.c daemon/query/stored_path.h

libdaemon_a_SOURCES += \
	daemon/query/field_counts.c daemon/query/field_counts.h \
	daemon/query/key_type.c \
	daemon/query/layout_search.c daemon/query/layout_search.h \
	daemon/query/report_layout.c \
	daemon/query/report_types.c \
	daemon/query/typed_profile.c daemon/query/typed_profile.h

libdaemon_a_SOURCES += daemon/query/change.c daemon/query/change.h
libdaemon_a_SOURCES += daemon/query/comparison.c daemon/query/comparison.h
libdaemon_a_SOURCES += daemon/query/labels.c daemon/query/labels.h
libdaemon_a_SOURCES += daemon/query/sides.c daemon/query/sides.h
libdaemon_a_SOURCES += daemon/query/report_diff.c
UNIT_TESTS += tests/unit/test_change
libdaemon_a_SOURCES += \
	daemon/query/annotation.c daemon/query/annotation.h \
	daemon/query/code_cache.c daemon/query/code_cache.h \
	daemon/query/code_reports.h \
	daemon/query/report_annotate.c \
	daemon/query/report_icache.c \
	daemon/query/report_order.c
libdaemon_a_SOURCES += daemon/query/event_health.c daemon/query/event_health.h
libdaemon_a_SOURCES += daemon/query/ratios.c daemon/query/ratios.h
libdaemon_a_SOURCES += daemon/query/call_tree.c daemon/query/call_tree.h daemon/query/report_tree.c
libdaemon_a_SOURCES += daemon/query/own_cost.c daemon/query/own_cost.h
libdaemon_a_SOURCES += daemon/query/problem_notes.c daemon/query/problem_notes.h
