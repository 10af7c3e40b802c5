/* pprof's profile.proto, gzipped. Its ids count from 1 in order, which Parca requires. */
#pragma once

#include "query/profile.h"

struct pprof_writer;

/* What to write. */
struct pprof {
	const struct profile *profile; /* for its event, range and totals */
	const GPtrArray *records; /* struct sample */
	const char *type; /* what the values are called */
	const char *comment; /* besides those on the event and on pruning; may be NULL */
	bool counts_samples; /* gives each record's samples too, before its value */
	bool has_addresses; /* and linkage names, for tools that go back to the binary */
	uint32_t max_depth; /* 0 for any. A deeper stack loses its outermost frames. */
	size_t max_text_bytes; /* 0 for any */
	/* Calls pprof_put_label() for each of the record's labels. */
	void (*label)(struct pprof_writer *writer, const struct sample *record, void *context);
	void *context;
};

/* If `text` is NULL, there is no label. */
void pprof_put_label(struct pprof_writer *writer, const char *key, const char *text);

/* Source lines are those that the query has learned. */
int pprof_write(struct query *query, const struct pprof *pprof, struct spool *file);
/* The bytes that it would write, before compression. */
size_t pprof_measure(struct query *query, const struct pprof *pprof);
