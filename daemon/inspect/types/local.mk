libdaemon_a_SOURCES += \
	%D%/accesses.c %D%/bit_fields.c %D%/catalog.c %D%/evidence.c %D%/field_path.c %D%/flow.c \
	%D%/homes.c %D%/jobs.c %D%/jump_tables.c %D%/layout.c %D%/lift_arm64.c %D%/lift_x86.c \
	%D%/place.c %D%/program.c %D%/routine.c %D%/spelling.c %D%/state.c %D%/transfer.c \
	%D%/type.c %D%/value.c %D%/variables.c
