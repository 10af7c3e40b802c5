/* The reports. Each is a method of the socket, and runs on a query thread. */
#pragma once

#include "query/query.h"

int annotate_report(struct query *query);
int diff_report(struct query *query);
int icache_report(struct query *query);
int layout_report(struct query *query);
int order_report(struct query *query);
int query_report(struct query *query);
int status_report(struct query *query);
int top_report(struct query *query);
int tree_report(struct query *query);
int types_report(struct query *query);
