/*
 * The row ids of events, processes and symbols, with a row made for each that has none. Whatever
 * one was given must stay alive as long as it does, and no sweep or rollback may come between.
 */
#pragma once

#include "cells/cells.h"
#include "model/batch.h"
#include "model/event.h"
#include "store/db.h"

struct dictionary {
	struct db *db;
	GHashTable *ids; /* by address */
	GHashTable *strings; /* by address, the numbers of stacks and evidence */
	GHashTable *rests_of_objects; /* by a symbol's id, or its object's negated */
	GHashTable *rests_of_processes; /* by the id of an object's rest */
	GByteArray *blob;
	int64_t added_bytes; /* roughly, in new rows */
	int64_t max_added_bytes; /* past this, whatever has no row is folded */
	bool has_run_out; /* that has happened */
};

struct dictionary *dictionary_create(struct db *db);
void dictionary_destroy(struct dictionary *dictionary);
DEFINE_AUTO(dictionary, dictionary_destroy)

/* Names the samples of a cgroup that has a row, earlier ones too. */
void dictionary_name_pod(struct dictionary *dictionary, const char *cgroup, const struct pod *pod);

int64_t dictionary_event(struct dictionary *dictionary, const struct event *event);
int64_t dictionary_process(struct dictionary *dictionary, const struct process *process);

/* Its stack and evidence become strings of `cells`. `event` is a row's id. */
struct cell dictionary_cell(struct dictionary *dictionary, struct cells *cells, int64_t event,
			    const struct sample *sample);
/* Call when those cells are cleared, or before using others. */
void dictionary_forget_strings(struct dictionary *dictionary);

/* The symbol that stands for all the folded functions of this one's object. */
int64_t dictionary_rest_of_object(struct dictionary *dictionary, int64_t symbol);
/* The same for every object. The kernel stays apart, since not everyone may see it. */
int64_t dictionary_rest_of_process(struct dictionary *dictionary, int64_t symbol);

/* A program is a name, a user and a cgroup. This is equal for its processes, and never stored. */
uint64_t dictionary_program_hash(struct dictionary *dictionary, int64_t process);
/* The rows for all the folded processes of this one's program, and of its user. */
int64_t dictionary_rest_of_program(struct dictionary *dictionary, int64_t process);
int64_t dictionary_rest_of_user(struct dictionary *dictionary, int64_t process);
