/* Finds the definition of the type that a caller names, among the objects that it has samples in.
 */
#pragma once

#include "query/typed_profile.h"
#include "tables/type_layout.h"

/* The most sampled of that name. `*object`, a path for the caller to free, is where it was found.
 */
int layout_search(struct query *query, const GPtrArray *profiles, const char *name,
		  struct type_layout **layout, char **object);
