/* One closed bucket as rows for a fleet's database. docs/fleet.md describes their members. */
#pragma once

#include "export/export.h"

struct fleet_rows {
	struct query *query;
	struct origin origin;
	GArray *events; /* struct stored_event */
	struct spool *file;
	size_t count; /* written so far */
};

/* `coverages` has one for each of the events. */
void fleet_rows_write(struct fleet_rows *rows, const struct stored_bucket *bucket,
		      const struct coverage *coverages);
/* A bucket's start, as text, since a reader that holds numbers as doubles would round it. */
void fleet_rows_set_position(json_object *object, const char *member, int64_t position);
