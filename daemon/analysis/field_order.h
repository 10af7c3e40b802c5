/*
 * Advice on the order of a type's members. It takes each object to start on a cache line, and moves
 * only the outermost members.
 */
#pragma once

#include "tables/type_layout.h"

/* One for each of a layout's members; of the accesses that name it and none of its own members. */
struct field_use {
	double heat; /* 0 unless it is hot */
	bool snooped; /* loads of it found the line modified in another core */
	bool written;
	bool falsely_shared; /* a diagnosis says so */
	bool contended; /* set by field_order_contention() */
};

/*
 * Marks the fields that fight over a line: those that are falsely shared, and any pair of which
 * one is snooped and the other snooped or written. Returns those lines' numbers as uint64_t,
 * rising.
 */
GArray *field_order_contention(const struct type_layout *layout, struct field_use *uses,
			       uint64_t line_size);

struct field_placement {
	size_t member;
	uint64_t offset;
	bool hot; /* it, or something that moves with it */
	bool starts_line; /* must be declared with a line's alignment */
};

struct field_order {
	GArray *placements; /* the outermost members in their new order; empty with a `reason` */
	const char *reason; /* why nothing should move, or NULL */
	uint64_t size;
	uint64_t lines_before; /* that the hot fields touch */
	uint64_t lines_after;
};

/* Packs the hot fields together, and gives each contended one a line of its own. */
struct field_order *field_order_create(const struct type_layout *layout,
				       const struct field_use *uses, uint64_t line_size);
void field_order_destroy(struct field_order *order);
DEFINE_AUTO(field_order, field_order_destroy)
