libdaemon_a_SOURCES += \
	%D%/call_order.c %D%/call_tree.c %D%/change.c %D%/field_order.c %D%/footprint.c \
	%D%/hot_loop.c

UNIT_TESTS += tests/unit/test_change tests/unit/test_code_layout tests/unit/test_field_order
