libdaemon_a_SOURCES += \
	daemon/config/address.c daemon/config/address.h \
	daemon/config/config.c daemon/config/config.h \
	daemon/config/file.c \
	daemon/config/kinds.c \
	daemon/config/setting.h \
	daemon/config/settings.c

UNIT_TESTS += tests/unit/test_config
