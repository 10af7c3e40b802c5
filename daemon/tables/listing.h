/*
 * One function's instructions, with their lines.
 * INSPECT_LISTING takes a `struct listing_job`, a list of offsets into the function at which
 * instructions are known to start (ipc/offset_list.h), the file's envelope and those of any debug
 * files. It replies with a listing.
 */
#pragma once

#include <stdbool.h>

#include "bpf/shared/machine.h"
#include "tables/elf_identity.h"
#include "tables/line_table.h"

#define LISTING_MAX_BYTES (256 << 10)

struct listing_job {
	struct file_stamp stamp;
	uint64_t offset;
	uint64_t size;
};

enum instruction_flag {
	INSTRUCTION_LOADS = 1 << 0, /* through its operand; a pop or a return does not count */
	INSTRUCTION_STORES = 1 << 1,
	INSTRUCTION_JUMPS = 1 << 2, /* a branch that is neither a call nor a return */
	INSTRUCTION_CALLS = 1 << 3,
	INSTRUCTION_ENDS_FLOW = 1 << 4, /* the next one does not run after it */
	INSTRUCTION_HAS_TARGET = 1 << 5,
	INSTRUCTION_PADS = 1 << 6, /* does nothing */
	INSTRUCTION_UNDECODED = 1 << 7, /* data, or newer than the decoder; the text is ".byte" */
};

struct instruction {
	uint32_t start; /* bytes into the function */
	uint32_t size;
	uint32_t flags;
	int64_t target; /* an address left out of the text, from the function's start */
	const char *text; /* for GNU as; the target, if there is one, belongs at the end */
	const char *memory; /* the memory operand as `text` spells it, or "" */
};

struct listing {
	enum machine machine;
	uint64_t address; /* of the function, as linked */
	struct instruction *instructions; /* in order, with no gaps */
	size_t count;
	struct line_table *lines; /* an entry for each instruction */
	GStringChunk *strings;
};

/* An empty listing with no `lines`. */
struct listing *listing_create(enum machine machine, uint64_t address);
void listing_destroy(struct listing *listing);
DEFINE_AUTO(listing, listing_destroy)

/* Copies `instruction`, to start where the last one ends. */
void listing_add(struct listing *listing, const struct instruction *instruction);
uint32_t listing_size(const struct listing *listing);
/* The index of the instruction that holds this byte of the function, or -1. */
int64_t listing_find(const struct listing *listing, int64_t byte);
/* The index of the instruction that this one jumps to, or -1. */
int64_t listing_jump(const struct listing *listing, const struct instruction *instruction);

/* A reply is this, then a line table. */
void listing_write(const struct listing *listing, GByteArray *out);
/* NULL if the reply is malformed. */
struct listing *listing_parse(const void *reply, size_t size);
