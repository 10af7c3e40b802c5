/* What other commands show of the instruction side. */
#pragma once

#include "client/report.h"

/* Prints an array of the schema's `code_pressure`; nothing if it is empty or NULL. */
void icache_print_pressure(const json_object *programs);
