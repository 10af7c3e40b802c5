/*
 * The row ids of events, processes, symbols and stacks, with a row made for each that has none.
 * One lasts for one transaction, during which whatever it was given must stay alive.
 */
#pragma once

#include "model/batch.h"
#include "model/event.h"
#include "store/cells.h"
#include "store/db.h"

struct dictionary {
	struct db *db;
	GHashTable *ids; /* by address */
	GHashTable *folded_symbols; /* by the id of the symbol that is folded */
	GByteArray *blob;
	int64_t added_bytes; /* roughly, in new stacks and symbols */
	int64_t max_added_bytes; /* past this, a stack that has no row is folded */
};

void dictionary_init(struct dictionary *dictionary, struct db *db);
void dictionary_clear(struct dictionary *dictionary);

int64_t dictionary_event(struct dictionary *dictionary, const struct event *event);
struct cell dictionary_cell(struct dictionary *dictionary, const struct event *event,
			    const struct sample *sample);

/* What stands for all the folded functions of this one's object. */
int64_t dictionary_folded_symbol(struct dictionary *dictionary, int64_t symbol);
/* What stands for the small processes with this one's name, user and cgroup, as of `time`. */
int64_t dictionary_folded_process(struct dictionary *dictionary, int64_t process, int64_t time);
/* Keeps of a cell's process only the user, and of its place only which kernel object it is in. */
void dictionary_fold_to_user(struct dictionary *dictionary, struct cell *cell);
