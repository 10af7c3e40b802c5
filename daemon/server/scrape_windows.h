/*
 * Which batches a profile server's scrape gets. Alloy asks for a second less than its interval, and
 * any scrape may come just before a tick or just after. So a scrape that comes when it is due
 * starts where the same scraper's last one ended. Event-loop thread only.
 */
#pragma once

#include "model/batch.h"

/* A window ends this long ago, so that it holds the waits that are judged a tick or two late. */
#define WINDOW_LAG (3 * NS_PER_S)
/* How far it may differ from the length that was asked for. */
#define WINDOW_MOST_ADDED (2 * NS_PER_S)
#define WINDOW_MOST_TAKEN NS_PER_S
#define MAX_WINDOWS 128

/* Each end is an edge of a batch, unless there is no batch there. */
struct scrape_window {
	uint64_t scraper;
	int64_t since;
	int64_t until;
};

/* Zeros are an empty one. */
struct scrape_windows {
	unsigned int count;
	struct scrape_window served[MAX_WINDOWS]; /* and not yet followed; the oldest first */
};

/* `batches` are the oldest first. Several scrapers may share one `scraper`, as behind a proxy. */
struct scrape_window scrape_windows_choose(const struct scrape_windows *windows,
					   const GPtrArray *batches, uint64_t scraper,
					   int64_t length);
/* Once it has been served. */
void scrape_windows_remember(struct scrape_windows *windows, const struct scrape_window *window);
