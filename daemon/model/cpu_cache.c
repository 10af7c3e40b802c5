#include "model/cpu_cache.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include "common/procfs.h"
#include "common/units.h"

#define MAX_CACHES 8
#define USUAL_LINE_SIZE 64
/* Neoverse cores have 1 or 2 MiB. */
#define USUAL_PRIVATE_SIZE (1 << 20)
#define LEAST_PRIVATE_SIZE (128 << 10)
#define MOST_PRIVATE_SIZE (32 << 20)

static char *read_text(const char *folder, int index, const char *name)
{
	char *text = procfs_read(AT_FDCWD, "%s/index%d/%s", folder, index, name);

	return text ? g_strchomp(text) : NULL;
}

static uint64_t read_number(const char *folder, int index, const char *name)
{
	g_autofree char *text = read_text(folder, index, name);
	uint64_t number;

	return text && units_parse_size(text, &number) == 0 ? number : 0;
}

struct cpu_cache cpu_cache_read(const char *folder, enum cache_name name)
{
	long data_line = name == CACHE_L1_DATA ? sysconf(_SC_LEVEL1_DCACHE_LINESIZE) : 0;
	uint64_t usual_line = data_line > 0 ? data_line : USUAL_LINE_SIZE;

	for (int i = 0; i < MAX_CACHES; i++) {
		g_autofree char *type = read_text(folder, i, "type");

		if (read_number(folder, i, "level") == (name == CACHE_L2 ? 2 : 1) &&
		    (g_strcmp0(type, "Instruction") == 0) == (name == CACHE_L1_CODE))
			return (struct cpu_cache){
				read_number(folder, i, "size"),
				read_number(folder, i, "coherency_line_size") ?: usual_line,
				read_number(folder, i, "number_of_sets"),
				read_number(folder, i, "ways_of_associativity")
			};
	}
	return (struct cpu_cache){ .line_size = usual_line };
}

uint64_t cpu_cache_private_size(const char *folder)
{
	uint64_t size = cpu_cache_read(folder, CACHE_L2).size;

	return size >= LEAST_PRIVATE_SIZE && size <= MOST_PRIVATE_SIZE ? size : USUAL_PRIVATE_SIZE;
}
