/* An annotated function as lines of text, for `annotate` to print and `top` to scroll through. */
#pragma once

#include "common/json.h"

enum sheet_style {
	SHEET_PLAIN,
	SHEET_SOURCE,
	SHEET_HOT,
	SHEET_ASIDE,
};

struct sheet_line {
	enum sheet_style style;
	char text[]; /* any bytes */
};

struct sheet {
	char *title; /* the function and its object */
	char *columns; /* their titles */
	GPtrArray *lines; /* of struct sheet_line; the notes come last */
	size_t hottest; /* the line of the instruction with the largest share */
};

/*
 * `report` is a result of the method `annotate`, and `source_dir` may be NULL. Unless `full`, a
 * long function's stretches without samples are left out.
 */
struct sheet *sheet_create(const json_object *report, const char *source_dir, bool full);
void sheet_destroy(struct sheet *sheet);
