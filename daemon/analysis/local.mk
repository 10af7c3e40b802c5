libdaemon_a_SOURCES += \
	%D%/call_order.c %D%/call_tree.c %D%/change.c %D%/field_order.c %D%/footprint.c \
	%D%/hot_loop.c

UNIT_TESTS += tests/unit/server/test_change tests/unit/server/test_code_layout \
	tests/unit/server/test_field_order
