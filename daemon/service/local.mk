libdaemon_a_SOURCES += \
	%D%/claims.c %D%/privileges.c %D%/reload.c %D%/scrape_port.c %D%/service.c \
	%D%/socket_file.c
