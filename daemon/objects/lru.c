#include "objects/lru.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/containers.h"
#include "store/state_dir.h"

#define BLOCK_SIZE 4096

uint64_t lru_bytes(uint64_t size)
{
	return (size / BLOCK_SIZE + 1) * BLOCK_SIZE;
}

static void entry_clear(void *element)
{
	g_free(((struct lru_entry *)element)->name);
}

GArray *lru_list(int folder)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct lru_entry));
	g_autofree char **names = state_dir_list(folder);

	g_array_set_clear_func(entries, entry_clear);
	for (char **name = names; name && *name; name++) {
		struct stat status = { 0 };
		struct lru_entry entry;

		fstatat(folder, *name, &status, AT_SYMLINK_NOFOLLOW);
		entry = (struct lru_entry){ *name, clock_ns(status.st_mtim),
					    lru_bytes(status.st_size), S_ISREG(status.st_mode) };
		g_array_append_val(entries, entry);
	}
	return entries;
}

DEFINE_ORDER(oldest_first, struct lru_entry, used, RISING)

bool lru_choose_evictions(GArray *entries, uint64_t needed)
{
	uint64_t freed = 0;
	guint count = 0;

	g_array_sort(entries, oldest_first);
	while (freed < needed && count < entries->len)
		freed += g_array_index(entries, struct lru_entry, count++).bytes;
	g_array_set_size(entries, freed >= needed ? count : 0);
	return freed >= needed;
}
