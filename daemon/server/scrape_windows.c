#include "server/scrape_windows.h"

#include <string.h>

/* A tick may be late, and its batch then ends after the whole second. */
#define HALF_A_TICK (NS_PER_S / 2)

/* The last edge of a batch that is no later than about `time`. */
static int64_t edge_at(const GPtrArray *batches, int64_t time)
{
	const struct batch *batch = NULL;

	for (guint i = batches->len; i--;) {
		batch = batches->pdata[i];
		if (batch->end <= time + HALF_A_TICK)
			return batch->end;
	}
	return batch ? MIN(time, batch->start) : time;
}

struct scrape_window scrape_windows_choose(const struct scrape_windows *windows,
					   const GPtrArray *batches, uint64_t scraper,
					   int64_t length)
{
	const struct batch *newest = batches->len ? batches->pdata[batches->len - 1] : NULL;
	int64_t until = edge_at(batches, (newest ? newest->end : clock_wall()) - WINDOW_LAG);

	/* The oldest that fits, since scrapers that look alike come back in the order they came. */
	for (unsigned int i = 0; i < windows->count; i++) {
		const struct scrape_window *last = &windows->served[i];
		int64_t added = until - last->until - length;

		if (last->scraper == scraper && last->until <= until &&
		    added < WINDOW_MOST_ADDED + HALF_A_TICK &&
		    -added < WINDOW_MOST_TAKEN + HALF_A_TICK)
			return (struct scrape_window){ scraper, last->until, until };
	}
	return (struct scrape_window){ scraper, edge_at(batches, until - length), until };
}

static void forget(struct scrape_windows *windows, unsigned int index)
{
	windows->count--;
	memmove(&windows->served[index], &windows->served[index + 1],
		(windows->count - index) * sizeof(*windows->served));
}

void scrape_windows_remember(struct scrape_windows *windows, const struct scrape_window *window)
{
	for (unsigned int i = 0; i < windows->count; i++) {
		if (windows->served[i].scraper == window->scraper &&
		    windows->served[i].until == window->since) {
			forget(windows, i);
			break;
		}
	}
	if (windows->count == MAX_WINDOWS)
		forget(windows, 0);
	windows->served[windows->count++] = *window;
}
