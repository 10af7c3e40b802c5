#include "model/cpu_cache.h"

#include <glib.h>

#define MAX_CACHES 8
/* Arm guests often give no sizes. Neoverse cores have 1 or 2 MiB. */
#define USUAL_SIZE (1 << 20)
#define SMALLEST (128 << 10)
#define LARGEST (32 << 20)

static uint64_t read_number(const char *folder, int index, const char *name)
{
	g_autofree char *path = g_strdup_printf("%s/index%d/%s", folder, index, name);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoull(text, NULL, 10) : 0;
}

uint64_t private_cache_size(const char *folder)
{
	for (int index = 0; index < MAX_CACHES; index++) {
		uint64_t size = read_number(folder, index, "size") << 10; /* "1280K" */

		if (read_number(folder, index, "level") == 2 && size >= SMALLEST && size <= LARGEST)
			return size;
	}
	return USUAL_SIZE;
}
