/* Finds the C++ names that stand for several functions of one object. */
#pragma once

#include "inspect/symbols/symbol_list.h"

/* Returns the set of the `name` pointers in `list` that only their parameters tell apart. */
GHashTable *overloads_find(const GArray *list);
