/* The daemon's metrics about itself: its coverage, losses and cost. */
#pragma once

#include "query/query.h"

void vitals_write(const struct query_context *context, const struct health *health, GString *page);
