/* The `usage` table: the processes and symbols that a bucket or a recording refers to. */
#pragma once

#include "cells/packed.h"
#include "common/cleanup.h"
#include "common/containers.h"
#include "store/db.h"

enum usage_kind {
	USED_PROCESSES,
	USED_SYMBOLS,
	USAGE_KINDS,
};

#define USAGE_RECENT_SYMBOLS 4096

struct id_usage {
	GHashTable *ids[USAGE_KINDS];
	int64_t recent_symbols[USAGE_RECENT_SYMBOLS]; /* most are noted over and over */
};

struct id_usage *usage_create(void);
void usage_destroy(struct id_usage *usage);
DEFINE_AUTO(id_usage, usage_destroy)

static inline void usage_note_process(struct id_usage *usage, int64_t id)
{
	g_hash_table_add(usage->ids[USED_PROCESSES], ID_KEY(id));
}

static inline void usage_note_symbol(struct id_usage *usage, int64_t id)
{
	int64_t *recent = &usage->recent_symbols[(uint64_t)id % USAGE_RECENT_SYMBOLS];

	if (*recent != id)
		g_hash_table_add(usage->ids[USED_SYMBOLS], ID_KEY(id));
	*recent = id;
}

/* A bucket's id is its own number as a user. */
static inline int64_t usage_user_of_recording(int64_t id)
{
	return -id;
}

/* Adds a row, and returns roughly how many bytes that took. */
int64_t usage_write(struct db *db, int64_t user, const struct id_usage *usage);
void usage_delete(struct db *db, int64_t user);

typedef void usage_visitor(void *context, int64_t user, enum usage_kind kind, int64_t id);
/* Every id of every row. */
void usage_visit(struct db *db, usage_visitor *visit, void *context);
