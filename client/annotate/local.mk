libclient_a_SOURCES += \
	%D%/code_sheet.c %D%/sources.c
