libdaemon_a_SOURCES += \
	%D%/grouping.c %D%/key_code.c %D%/key_line.c %D%/key_process.c %D%/key_stack.c \
	%D%/key_time.c %D%/key_type.c %D%/keys.c
