/* Mark and sweep: deletes unused names, stacks and evidence, and measures what uses them. */
#pragma once

#include "store/db.h"

/*
 * A bucket or a recording, with rough sizes in bytes. A row that several use is charged to the one
 * that would be deleted last, so deleting the others frees what they are charged.
 */
struct sized_item {
	int64_t id;
	int64_t owner; /* of a recording */
	int64_t tier;
	int64_t parent;
	int64_t own_bytes; /* its rows, with `offset_bytes` */
	int64_t offset_bytes;
	int64_t stack_bytes;
	int64_t evidence_bytes;
	int64_t name_bytes; /* processes and functions */
	bool has_stacks;
};

#define ITEM(items, index) (&g_array_index((items), struct sized_item, (index)))

struct inventory {
	GArray *buckets; /* the widest tier first, and in each the newest first */
	GArray *recordings; /* the newest first */
};

void inventory_clear(struct inventory *inventory);

/*
 * Within the caller's transaction. Processes folded after `keep_folded_after` stay. Clear the
 * result, even if the transaction fails.
 */
struct inventory sweep_run(struct db *db, int64_t keep_folded_after);
