/* The samples of each member of one type, wherever that type lies: alone or inside another. */
#pragma once

#include "analysis/field_order.h"
#include "query/typed_profile.h"

struct field_count {
	size_t parent;
	char *path; /* that of its parent if it has no name */
	struct subtotal subtotals[MAX_EVENTS]; /* with its own members' */
};

struct field_counts {
	const struct type_layout *layout;
	struct field_count *members; /* one for each of the layout's */
	struct field_use *uses; /* likewise */
	struct subtotal uncertain[MAX_EVENTS]; /* in the type, but in no one outermost member */
};

struct field_counts *field_counts_create(const struct type_layout *layout,
					 const GPtrArray *profiles);
void field_counts_destroy(struct field_counts *counts);
DEFINE_AUTO(field_counts, field_counts_destroy)
