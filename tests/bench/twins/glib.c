/* GLib: a GHashTable of sessions, by string, each with a list. */
#include <glib.h>

#include "twin.h"

#define KEYS (1 << 20)

static GHashTable *sessions;

static struct draw build(void)
{
	sessions = g_hash_table_new(g_str_hash, g_str_equal);
	for (uint32_t key = FIRST_KEY; key < FIRST_KEY + KEYS; key++) {
		GList *pages = NULL;

		for (int page = 0; page < 3; page++)
			pages = g_list_prepend(pages, GINT_TO_POINTER(page));
		g_hash_table_insert(sessions, g_strdup_printf("session:%u", key), pages);
	}
	return (struct draw){ .keys = KEYS, .hot_keys = 128, .step = SCATTERED, .tail = 4 };
}

static uint64_t look_up(uint32_t key)
{
	char name[32];

	g_snprintf(name, sizeof(name), "session:%u", key);
	return g_list_length(g_hash_table_lookup(sessions, name));
}
