/* The reports about code rather than about who ran it. */
#pragma once

#include "query/query.h"

int annotate_report(struct query *query);
int icache_report(struct query *query);
int order_report(struct query *query);
