libdaemon_a_SOURCES += daemon/model/elf_identity.c daemon/model/elf_identity.h
