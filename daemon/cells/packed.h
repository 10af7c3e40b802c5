/* Columns of bytes as one compressed blob. One thread at a time for each `struct packer`. */
#pragma once

#include <zstd.h>

#include "common/wire.h"

/* Starts as zeros. */
struct packer {
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *expander;
};

void packer_clear(struct packer *packer);

/* A new blob. */
GByteArray *packer_pack(struct packer *packer, GByteArray *const *columns, size_t count);
/* Points `columns` into `room`. False if the blob is malformed. */
bool packer_unpack(struct packer *packer, struct wire blob, GByteArray *room, struct wire *columns,
		   size_t count);
