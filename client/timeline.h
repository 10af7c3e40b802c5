#pragma once

#include "common/json.h"

/* Prints a report that is grouped by time: oldest first, with bars, and with its gaps named. */
void timeline_print(const json_object *report);
