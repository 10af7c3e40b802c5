/* The things behind row ids, each read once. NULL if the db has failed. */
#pragma once

#include "model/diagnosis.h"
#include "model/process.h"
#include "store/db.h"

struct entities {
	struct db *db;
	GHashTable *processes;
	GHashTable *objects;
	GHashTable *symbols;
	GHashTable *stacks;
	GHashTable *diagnoses;
};

void entities_init(struct entities *entities, struct db *db);
void entities_clear(struct entities *entities);

struct process *entities_process(struct entities *entities, int64_t id);
struct symbol *entities_symbol(struct entities *entities, int64_t id);
struct stack *entities_stack(struct entities *entities, int64_t id);
/* By a cell's number for it, which is not 0. */
struct diagnosis *entities_diagnosis(struct entities *entities, int64_t number);
