/*
 * What an event missed because the kernel stopped it, until the next timer tick, for interrupting
 * too often. Its running time goes on regardless; only the records in its ring tell, and BPF lets
 * no sample into that ring.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* Starts as zeros. */
struct throttle_log {
	struct perf_event_mmap_page *ring;
	uint64_t resumed_at;
	uint64_t stopped_at; /* 0 while it runs */
	uint64_t missed; /* records that did not fit in the ring */
};

struct throttling {
	uint64_t stops;
	double ratio; /* of the stops' length to that of the runs before them */
};

int throttle_log_open(struct throttle_log *log, int event_fd);
void throttle_log_close(struct throttle_log *log);

/*
 * Empties the ring and tells of the stops since the last call. `missed` is the event's
 * PERF_FORMAT_LOST, and `tick` the time between the kernel's timer ticks.
 */
struct throttling throttle_log_read(struct throttle_log *log, uint64_t missed, uint64_t tick);
