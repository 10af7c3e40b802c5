libdaemon_a_SOURCES += \
	%D%/access_types.c %D%/compression.c %D%/elf_identity.c %D%/excerpt.c %D%/file_copy.c \
	%D%/jit_table.c %D%/line_table.c %D%/listing.c %D%/shelf.c %D%/symbol_table.c \
	%D%/symtab_places.c %D%/type_layout.c %D%/unwind_table.c

UNIT_TESTS += tests/unit/server/test_shelf
