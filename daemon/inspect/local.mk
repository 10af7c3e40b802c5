libdaemon_a_SOURCES += \
	daemon/inspect/demangle.c daemon/inspect/demangle.h \
	daemon/inspect/overloads.c daemon/inspect/overloads.h \
	daemon/inspect/elf_file.c daemon/inspect/elf_file.h \
	daemon/inspect/elf_symbols.c \
	daemon/inspect/go_table.c daemon/inspect/go_table.h \
	daemon/inspect/identity.c daemon/inspect/identity.h \
	daemon/inspect/inspector.c daemon/inspect/inspector.h \
	daemon/inspect/jit.c daemon/inspect/jit.h \
	daemon/inspect/jit_formats.c daemon/inspect/jit_formats.h \
	daemon/inspect/job.c daemon/inspect/job.h daemon/inspect/job_table.c \
	daemon/inspect/plt.c \
	daemon/inspect/sandbox.c daemon/inspect/sandbox.h \
	daemon/inspect/symbol_aliases.c daemon/inspect/symbol_extents.c daemon/inspect/symbol_list.h \
	daemon/inspect/symbols.c daemon/inspect/symbols.h

UNIT_TESTS += tests/unit/test_inspector tests/unit/test_jit tests/unit/test_symbols
EXTRA_DIST += tests/unit/inspection.h

libdaemon_a_SOURCES += \
	daemon/inspect/cfi_program.c daemon/inspect/cfi_program.h \
	daemon/inspect/cfi_section.c daemon/inspect/cfi_section.h \
	daemon/inspect/go_frames.c daemon/inspect/go_frames.h \
	daemon/inspect/unwind.c daemon/inspect/unwind.h \
	daemon/inspect/unwind_builder.c daemon/inspect/unwind_builder.h
UNIT_TESTS += tests/unit/test_unwind_step tests/unit/test_unwind_table

libdaemon_a_SOURCES += \
	daemon/inspect/code_jobs.c daemon/inspect/code_jobs.h \
	daemon/inspect/copy_job.c daemon/inspect/copy_job.h \
	daemon/inspect/disassemble.c daemon/inspect/disassemble.h \
	daemon/inspect/source_lines.c daemon/inspect/source_lines.h

UNIT_TESTS += tests/unit/test_listing

libdaemon_a_SOURCES += \
	daemon/inspect/site_arm64.c daemon/inspect/site_x86.c \
	daemon/inspect/site_code.c daemon/inspect/site_code.h \
	daemon/inspect/site_job.c daemon/inspect/site_job.h \
	daemon/inspect/site_recipe.c daemon/inspect/site_recipe.h \
	daemon/inspect/site_stride.c daemon/inspect/site_trace.c
UNIT_TESTS += tests/unit/test_site_recipe
libdaemon_a_SOURCES += daemon/inspect/jit_code.c daemon/inspect/jit_code.h
