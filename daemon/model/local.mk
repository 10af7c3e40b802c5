libdaemon_a_SOURCES += daemon/model/elf_identity.c daemon/model/elf_identity.h
libdaemon_a_SOURCES += daemon/model/unwind_table.c daemon/model/unwind_table.h
