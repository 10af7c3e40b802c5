/* An object's DWARF, wherever it is kept. */
#pragma once

#include <elfutils/libdw.h>

#include "inspect/job/elf_file.h"

struct debug_info {
	Dwarf *dwarf;
	Dwarf *shared; /* what dwz moved out to a file of its own, if that was sent */
	struct elf_file *debug_file;
	struct elf_file *shared_file;
};

/* False for NULL. */
bool debug_info_is_in(const struct elf_file *file);

/* From `file`, which must outlive it, or else the job's other envelopes. NULL if there is none. */
struct debug_info *debug_info_open(struct job *job, const struct elf_file *file);
void debug_info_destroy(struct debug_info *info);
DEFINE_AUTO(debug_info, debug_info_destroy)
