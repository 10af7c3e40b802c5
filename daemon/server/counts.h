/*
 * The methods that count: stat, topdown, events, and count_start, count_read and count_stop. They
 * check a request, pass it to the collector and word its reply. Event-loop thread only.
 */
#pragma once

struct call;
struct server;

/* A count that is under way. It belongs to a client, and ends with it. */
struct count;
void count_destroy(struct count *count);
