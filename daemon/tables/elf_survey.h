/*
 * What is needed before a stored object's code can be looked at.
 * INSPECT_SURVEY takes a `struct file_stamp`, the file's envelope and those of any candidate debug
 * files. It replies with a survey; any values are valid.
 */
#pragma once

#include "tables/elf_identity.h"

struct elf_survey {
	uint64_t text_offset; /* of the section .text, where a kernel's _stext is; 0 if it has none
			       */
	uint32_t debug_envelope; /* the candidate that matches, counted from 1; 0 if none does */
	uint32_t has_dwarf; /* the file, or that candidate */
	/* The file into which dwz moved part of that DWARF; empty if none. Perhaps not NUL-ended.
	 */
	char shared_path[256];
	char shared_build_id[BUILD_ID_TEXT_SIZE];
};
