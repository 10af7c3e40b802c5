libdaemon_a_SOURCES += \
	%D%/jit_processes.c %D%/open_debug.c %D%/open_jit.c %D%/open_mapped.c %D%/opener.c \
	%D%/remapped.c %D%/target.c
