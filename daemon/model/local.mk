libdaemon_a_SOURCES += \
	%D%/batch.c %D%/code.c %D%/path_parts.c %D%/process.c %D%/reading.c
