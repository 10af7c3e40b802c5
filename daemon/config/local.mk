libdaemon_a_SOURCES += \
	%D%/address.c %D%/config.c %D%/file.c %D%/kinds.c %D%/settings.c

UNIT_TESTS += tests/unit/test_config
