libdaemon_a_SOURCES += \
	%D%/capabilities.c %D%/claims.c %D%/privileges.c %D%/reload.c %D%/roles.c \
	%D%/scrape_port.c %D%/service.c %D%/socket_file.c %D%/surroundings.c
