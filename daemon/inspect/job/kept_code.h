/* An ELF file's headers and hot functions, read back from an excerpt (tables/excerpt.h). */
#pragma once

#include "tables/excerpt.h"

struct kept_code {
	uint8_t *image; /* as large as the file was, with zeros for all but its headers */
	size_t size;
	GArray *extents; /* of all that was kept, sorted */
	GArray *pieces; /* in the same order */
	GPtrArray *bodies;
};

/* NULL if the file is no such excerpt. `fd` stays the caller's. */
struct kept_code *kept_code_read(int fd);
void kept_code_destroy(struct kept_code *code);
DEFINE_AUTO(kept_code, kept_code_destroy)

/* Up to `size` bytes, to the end of what was kept there; empty if nothing was. */
struct wire kept_code_bytes(const struct kept_code *code, uint64_t offset, uint64_t size);
