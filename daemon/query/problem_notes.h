/* The daemon's problems, as a caller is told of them. */
#pragma once

#include "query/query.h"

/* Adds `problems` to the result. */
void problem_notes_describe(struct query *query);
/* Notes the problems that have any of these effects, and returns whether there was one. */
bool problem_notes_add(struct query *query, unsigned int effects);
void problem_notes_add_all(struct query *query);
