libdaemon_a_SOURCES += \
	%D%/bit_fields.c %D%/catalog.c %D%/evidence.c %D%/flow.c %D%/jobs.c %D%/lift_arm64.c \
	%D%/lift_x86.c %D%/place.c %D%/program.c %D%/routine.c %D%/spelling.c %D%/type.c \
	%D%/value.c %D%/variables.c %D%/derived_types.c
