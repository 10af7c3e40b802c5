libclient_a_SOURCES += \
	%D%/sheet.c %D%/sources.c
