/*
 * The row ids of events, processes, symbols, stacks and evidence, with a row made for each that has
 * none. One lasts for one transaction, during which whatever it was given must stay alive.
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
	int64_t added_bytes; /* roughly, in new stacks, evidence and symbols */
	int64_t max_added_bytes; /* past this, a stack or evidence that has no row is folded */
};

struct dictionary *dictionary_create(struct db *db);
void dictionary_destroy(struct dictionary *dictionary);
DEFINE_AUTO(dictionary, dictionary_destroy)

int64_t dictionary_event(struct dictionary *dictionary, const struct event *event);
struct cell dictionary_cell(struct dictionary *dictionary, const struct event *event,
			    const struct sample *sample);

/* The row that stands for all the folded functions of this symbol's object. */
int64_t dictionary_folded_symbol(struct dictionary *dictionary, int64_t symbol);
/* The row for all folded processes with this one's name, user and cgroup. Notes the `time`. */
int64_t dictionary_folded_process(struct dictionary *dictionary, int64_t process, int64_t time);
/* Reduces a cell to its user and, for kernel code, its object. */
void dictionary_fold_to_user(struct dictionary *dictionary, struct cell *cell);
