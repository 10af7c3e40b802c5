/*
 * How long the kernel has kept an event stopped for interrupting too often. Its running time goes
 * on regardless; only the records in its ring tell, and BPF lets no sample into that ring.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* Starts as zeros. */
struct throttle_log {
	struct perf_event_mmap_page *ring;
	uint64_t since; /* when the event was stopped; 0 while it runs */
	uint64_t missed; /* records that did not fit in the ring */
	uint64_t total;
};

int throttle_log_open(struct throttle_log *log, int event_fd);
void throttle_log_close(struct throttle_log *log);

/*
 * Empties the ring and returns the nanoseconds throttled so far. `missed` is the event's
 * PERF_FORMAT_LOST, and `tick` the time between the kernel's timer ticks.
 */
uint64_t throttle_log_read(struct throttle_log *log, uint64_t missed, uint64_t tick);
