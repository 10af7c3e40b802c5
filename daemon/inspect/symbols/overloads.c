#include "inspect/symbols/overloads.h"

#include <string.h>

#include "common/containers.h"
#include "inspect/symbols/demangle.h"

struct namesake {
	uint64_t name_hash; /* the names themselves can take a hundred megabytes */
	const char *symbol;
};

/* Clones and cold parts go with the function that they came from. */
static char *spell(const char *symbol, char *(*how)(const char *symbol))
{
	g_autofree char *whole = g_strndup(symbol, strcspn(symbol, ".@"));

	return how(whole);
}

static uint64_t hash_name(const char *name)
{
	uint64_t hash = 0;

	while (*name)
		hash = hash_mix(hash, (uint8_t)*name++);
	return hash;
}

static int compare_namesakes(const void *left, const void *right)
{
	const struct namesake *a = left, *b = right;

	return (a->name_hash > b->name_hash) - (a->name_hash < b->name_hash);
}

/* A constructor has several symbols and one signature. */
static bool signatures_differ(const struct namesake *group, size_t count)
{
	g_autofree char *first = spell(group->symbol, demangle_signature);

	for (size_t i = 1; i < count; i++) {
		g_autofree char *other = spell(group[i].symbol, demangle_signature);

		if (g_strcmp0(first, other))
			return true;
	}
	return false;
}

GHashTable *overloads_find(const GArray *list)
{
	g_autoptr(GArray) namesakes = g_array_new(false, false, sizeof(struct namesake));
	GHashTable *overloads = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < list->len; i++) {
		const char *symbol = symbol_at(list, i)->name;
		g_autofree char *name =
			g_str_has_prefix(symbol, "_Z") ? spell(symbol, demangle) : NULL;

		if (name)
			g_array_append_vals(namesakes,
					    &(struct namesake){ hash_name(name), symbol }, 1);
	}
	g_array_sort(namesakes, compare_namesakes);
	for (guint at = 0, count; at < namesakes->len; at += count) {
		const struct namesake *group = &g_array_index(namesakes, struct namesake, at);

		count = 1;
		while (at + count < namesakes->len && group[count].name_hash == group->name_hash)
			count++;
		if (count > 1 && signatures_differ(group, count))
			for (guint i = 0; i < count; i++)
				g_hash_table_add(overloads, (void *)group[i].symbol);
	}
	return overloads;
}
