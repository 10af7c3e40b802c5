#include "collect/throttle.h"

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

static int compare_ratios(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

struct throttling throttle_log_read(struct throttle_log *log, uint64_t missed, uint64_t tick)
{
	struct perf_event_mmap_page *ring = log->ring;
	uint64_t head, stops = 0, unlogged = missed - log->missed;
	double ratios[MAX_STOPS_MEASURED];
	size_t measured = 0;

	if (!ring)
		return (struct throttling){ 0 };
	head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	for (uint64_t at = ring->data_tail; at < head;) {
		const struct perf_event_header *header = word_at(ring, at);
		uint64_t time = *(const uint64_t *)word_at(ring, at + sizeof(*header));

		/* A stop outlasts a tick only on an idle CPU, with nothing to count. */
		if (header->type == PERF_RECORD_UNTHROTTLE && log->stopped_at > log->resumed_at &&
		    time - log->stopped_at < tick * 5 / 4 && ++stops <= G_N_ELEMENTS(ratios))
			ratios[measured++] = (double)(time - log->stopped_at) /
					     (log->stopped_at - log->resumed_at);
		if (header->type == PERF_RECORD_UNTHROTTLE)
			log->resumed_at = time;
		log->stopped_at = header->type == PERF_RECORD_THROTTLE ? time : 0;
		at += MAX(header->size, sizeof(*header));
	}
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
	log->missed = missed;
	if (stops <= STOPS_OF_AN_IDLE_CPU)
		return (struct throttling){ 0 };
	/* The median, because the first stop of a burst follows a long and quiet run. */
	qsort(ratios, measured, sizeof(*ratios), compare_ratios);
	/* Each stop that did not fit was two records, and is taken to be like those that did. */
	return (struct throttling){ stops + unlogged / 2, ratios[measured / 2] };
}
