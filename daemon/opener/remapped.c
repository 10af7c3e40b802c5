#include "opener/remapped.h"

#include <string.h>

#include "common/cleanup.h"
#include "opener/open_mapped.h"

#define MAX_SEARCHED (1 << 30)
#define CHUNK (64 << 10)
#define SMALLEST_PAGE 4096

/* Code keeps its offset within a page. It must be in the file once only, or the match is a guess.
 */
bool remapped_find_bias(int proc, const struct code_record *record, uint64_t *bias)
{
	g_autofree char *path = NULL;
	g_autofree uint8_t *chunk = g_malloc(CHUNK);
	AUTO_FD int file = open_mapped(proc, &record->source, &path, NULL);
	unsigned int matches = 0;

	for (off_t base = 0; file >= 0 && base < MAX_SEARCHED && matches < 2; base += CHUNK) {
		ssize_t size = pread(file, chunk, CHUNK, base);

		if (size <= 0)
			break;
		for (ssize_t at = record->address % SMALLEST_PAGE; at < size; at += SMALLEST_PAGE) {
			if (size - at < CODE_SAMPLE_SIZE ||
			    memcmp(chunk + at, record->code, CODE_SAMPLE_SIZE) != 0)
				continue;
			*bias = record->address - (base + at);
			matches++;
		}
	}
	return matches == 1;
}
