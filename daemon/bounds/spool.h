/*
 * A file or a list of rows on its way to a client. All but its end is kept compressed, since the
 * client may be slow to read. A request writes it; then any one thread may take it.
 */
#pragma once

#include <glib.h>

#include "bounds/allowance.h"
#include "common/cleanup.h"

#define SPOOL_BLOCK (180 << 10)

enum spool_kind {
	SPOOL_FILE,
	SPOOL_JSON, /* has a lower limit, as a client needs many times its size to parse it */
};

struct spool {
	GString *text; /* append here, and then call spool_settle() */

	/* The rest is for spool.c. */
	struct allowance *allowance;
	enum spool_kind kind;
	GQueue blocks;
	size_t compressed;
	size_t charged;
};

/* `allowance` is used only by spool_settle(). */
struct spool *spool_create(struct allowance *allowance, enum spool_kind kind);
void spool_destroy(struct spool *spool);
DEFINE_AUTO(spool, spool_destroy)

/* Call after each record, when `done` of `count` are written. Returns whether to go on. */
bool spool_settle(struct spool *spool, size_t done, size_t count);

/* Of what is still to be taken: its length, and the memory that it holds. */
size_t spool_length(const struct spool *spool);
size_t spool_bytes(const struct spool *spool);

/* The next piece, which the caller frees; NULL at the end. */
GString *spool_take(struct spool *spool);
