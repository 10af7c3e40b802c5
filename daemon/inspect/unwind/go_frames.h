/*
 * Rules from the table that the runtime of Go 1.18 and later unwinds by. Unlike .debug_frame it
 * survives stripping, and says which functions are outermost and which change stacks.
 */
#pragma once

#include "inspect/unwind/unwind_builder.h"

/* Returns whether the file has such a table. */
bool go_frames_read(struct unwind_builder *builder, const struct elf_file *file,
		    enum machine machine);
