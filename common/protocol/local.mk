libcommon_a_SOURCES += \
	%D%/protocol.c

PROTOCOL_TABLES = %D%/keys.def %D%/methods.def %D%/tables.def
EXTRA_DIST += $(PROTOCOL_TABLES)

UNIT_TESTS += tests/unit/test_protocol
