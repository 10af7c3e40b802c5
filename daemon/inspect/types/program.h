/* An object with its DWARF: all that the analysis of one function needs from outside it. */
#pragma once

#include "inspect/job/elf_file.h"
#include "inspect/types/op.h"
#include "inspect/types/place.h"

struct debug_program {
	const struct elf_file *file;
	const struct lifter *lifter;
	Dwarf *dwarf;
	struct catalog *catalog;
	struct type_pool *types;
	Dwarf_CFI *eh_frame;
	GHashTable *relocated; /* a word's address to its relocated value; built on first use */
	struct decoder decoder;
};

/* Borrows both. NULL if `dwarf` is, or for an architecture that cannot be decoded. */
struct debug_program *program_create(const struct elf_file *file, Dwarf *dwarf);
void program_destroy(struct debug_program *program);
DEFINE_AUTO(debug_program, program_destroy)

/* What cannot be decoded gives MEMORY_UNDECODED, and a length of 0 if even that is unknown. */
struct op program_decode(struct debug_program *program, uint64_t address);

/* Whether a plain number in the code could be an address in the object. */
bool program_is_fixed_address(const struct debug_program *program, int64_t number);
/* The address that the word at `address` holds once loaded; 0 if that is not known. */
uint64_t program_read_address(struct debug_program *program, uint64_t address);
bool program_in_got(const struct debug_program *program, uint64_t address);
bool program_find_global(struct debug_program *program, uint64_t address, int64_t stride,
			 struct type_place *place);
/* The frame's address just before the instruction at `address`; with no base if it is unknown. */
struct sum program_find_frame(struct debug_program *program, uint64_t address);
