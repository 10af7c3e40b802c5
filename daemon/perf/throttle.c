#include "perf/throttle.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The header and one page of records: enough to learn how long a stop lasts. */
#define RING_PAGES 2
#define MAX_STOPS_MEASURED 64
/* An idle CPU has no timer ticks, so now and then any rate is too many interrupts for one. */
#define STOPS_OF_AN_IDLE_CPU 2
/* The first stop of a burst follows a quiet run: one this many times as long as the median. */
#define QUIET_RUN 4

struct stop {
	uint64_t run_before;
	uint64_t length;
};

int throttle_log_open(struct throttle_log *log, int event_fd)
{
	void *ring = mmap(NULL, RING_PAGES * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
			  event_fd, 0);

	if (ring == MAP_FAILED)
		return -errno;
	*log = (struct throttle_log){ .ring = ring };
	return 0;
}

void throttle_log_close(struct throttle_log *log)
{
	if (log->ring)
		munmap(log->ring, RING_PAGES * getpagesize());
	*log = (struct throttle_log){ 0 };
}

/* Records are made of whole words, so no word wraps around the end. */
static const void *word_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
	return (const char *)ring + ring->data_offset + position % ring->data_size;
}

static int compare_runs(const void *left, const void *right)
{
	const struct stop *a = left, *b = right;

	return (a->run_before > b->run_before) - (a->run_before < b->run_before);
}

/* By sums: a run that ends near a tick is stopped for no time or for a whole tick, by turns. */
static double stopped_over_running(struct stop *stops, size_t count)
{
	double stopped = 0, running = 0;
	uint64_t longest_run;

	qsort(stops, count, sizeof(*stops), compare_runs);
	longest_run = QUIET_RUN * stops[count / 2].run_before;
	for (size_t i = 0; i < count && stops[i].run_before <= longest_run; i++) {
		stopped += stops[i].length;
		running += stops[i].run_before;
	}
	return stopped / running;
}

struct throttling throttle_log_read(struct throttle_log *log, uint64_t missed, uint64_t tick)
{
	struct perf_event_mmap_page *ring = log->ring;
	uint64_t head, stops = 0, unlogged = missed - log->missed;
	struct stop first_stops[MAX_STOPS_MEASURED];
	size_t measured = 0;

	if (!ring)
		return (struct throttling){ 0 };
	head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	for (uint64_t at = ring->data_tail; at < head;) {
		const struct perf_event_header *header = word_at(ring, at);
		uint64_t time = *(const uint64_t *)word_at(ring, at + sizeof(*header));

		/* A stop outlasts a tick only on an idle CPU, with nothing to count. */
		if (header->type == PERF_RECORD_UNTHROTTLE && log->stopped_at > log->resumed_at &&
		    time - log->stopped_at < tick * 5 / 4 && ++stops <= G_N_ELEMENTS(first_stops))
			first_stops[measured++] = (struct stop){ log->stopped_at - log->resumed_at,
								 time - log->stopped_at };
		if (header->type == PERF_RECORD_UNTHROTTLE)
			log->resumed_at = time;
		log->stopped_at = header->type == PERF_RECORD_THROTTLE ? time : 0;
		at += MAX(header->size, sizeof(*header));
	}
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
	log->missed = missed;
	if (stops <= STOPS_OF_AN_IDLE_CPU)
		return (struct throttling){ 0 };
	/* Each stop that did not fit was two records, and is taken to be like those that did. */
	return (struct throttling){ stops + unlogged / 2,
				    stopped_over_running(first_stops, measured) };
}
