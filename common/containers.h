/* Loops over GLib's containers, and tables keyed by a 64-bit id. */
#pragma once

#include <glib.h>

/* Declares `item` and runs the body for each element of a GPtrArray. */
#define ARRAY_FOR_EACH(type, item, array)                                                 \
	for (guint item##_at = 0, item##_go = 1; item##_go && item##_at < (array)->len;   \
	     item##_at++)                                                                 \
		for (type *item = (item##_go = 0, g_ptr_array_index((array), item##_at)); \
		     !item##_go; item##_go = 1)

/* The same for each value of a GHashTable. `item##_iter` may be used to remove the element. */
#define HASH_FOR_EACH(type, item, table)                                                   \
	for (GHashTableIter item##_iter,                                                   \
	     *item##_once = (g_hash_table_iter_init(&item##_iter, (table)), &item##_iter); \
	     item##_once; item##_once = NULL)                                              \
		for (type * item; g_hash_table_iter_next(&item##_iter, NULL, (void **)&item);)

/* A pointer holds 64 bits on every target, so an id is its own key. */
#define ID_KEY(id) ((void *)(guintptr)(id))

static inline GHashTable *id_table_create(GDestroyNotify destroy_value)
{
	return g_hash_table_new_full(g_direct_hash, NULL, NULL, destroy_value);
}

/* Folds one more word into a hash. Quick, and no defence against chosen input. */
static inline guint64 hash_mix(guint64 hash, guint64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}
