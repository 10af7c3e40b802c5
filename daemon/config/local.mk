libdaemon_a_SOURCES += \
	%D%/address.c %D%/config.c %D%/file.c %D%/setting.c

UNIT_TESTS += tests/unit/test_config
