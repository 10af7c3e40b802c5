#pragma once

#include "common/json.h"

/* Prints a report of `query --callers` or `query --calltree`. */
void tree_print(const json_object *report);
