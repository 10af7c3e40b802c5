/*
 * Where each of a list of instructions is, in the words of .symtab, for tools that read it too.
 * INSPECT_SYMTAB_PLACES takes a `struct file_stamp`, a list of file offsets (ipc/offset_list.h),
 * the file's envelope and those of any debug files. It replies with a place for each offset.
 */
#pragma once

#include "common/wire.h"

struct symtab_place {
	const char *name; /* of its function, as it is stored; "" if it is in none */
	/* 0 unless that is local; else its rank by address among the locals of that name, from 1.
	 */
	uint64_t local_rank;
	uint64_t offset; /* in the function */
};

void symtab_place_put(GByteArray *reply, const struct symtab_place *place);
/* A new array of `count` places, whose names are in the reply. NULL if it is malformed. */
struct symtab_place *symtab_places_parse(const GByteArray *reply, size_t count);
