libdaemon_a_SOURCES += \
	%D%/open_debug.c %D%/open_jit.c %D%/open_mapped.c %D%/opener.c %D%/target.c
