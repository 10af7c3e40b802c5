libdaemon_a_SOURCES += \
	daemon/service/claims.c daemon/service/claims.h \
	daemon/service/privileges.c daemon/service/privileges.h \
	daemon/service/roles.c daemon/service/roles.h \
	daemon/service/service.c daemon/service/service.h
libdaemon_a_SOURCES += daemon/service/scrape_port.c daemon/service/scrape_port.h
libdaemon_a_SOURCES += daemon/service/surroundings.c daemon/service/surroundings.h
libdaemon_a_SOURCES += daemon/service/capabilities.c daemon/service/capabilities.h
libdaemon_a_SOURCES += daemon/service/reload.c daemon/service/reload.h
libdaemon_a_SOURCES += daemon/service/socket_file.c daemon/service/socket_file.h
