/*
 * Compares what the kernel counted with what was sampled. No system calls.
 *
 * Samples understate an event in three ways. It may share a counter (multiplexing) or be stopped
 * for interrupting too often (throttling): both are corrected by scaling, and lower its coverage.
 * Or the kernel may silently skip the BPF program: those samples are lost.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A sampled event's running totals on one CPU. Each member only grows. */
struct sampled_reading {
	uint64_t count;
	uint64_t enabled; /* ns */
	uint64_t running; /* ns on a counter, throttled or not */
	uint64_t sampled; /* the sum of the periods that reached BPF */
	uint64_t allowed; /* an upper bound on the part of that from throttled timer ticks */
	uint64_t withheld; /* what those ticks would have added to `allowed` if not stopped */
};

/* One event on one CPU. Starts as zeros. */
struct loss_account {
	struct sampled_reading last;
	int64_t owed; /* counted, but not yet sampled or reported as lost */
};

/* One event on any number of CPUs, between two readings. Starts as zeros. */
struct usage {
	uint64_t count;
	double estimate; /* what the count would have been with a counter all the time */
	uint64_t enabled, running;
	double throttling; /* events missed for each one counted, on the worst CPU */
	uint64_t starved; /* the part of `enabled` on CPUs where it never got to count */
	uint64_t lost; /* samples */
};

/*
 * Adds to `usage` what happened since the last reading. With a `period` of 0 the count is not
 * reconciled with the samples; otherwise `sampled` must have been read after `count`.
 */
void loss_account_advance(struct loss_account *account, const struct sampled_reading *now,
			  uint64_t period, struct usage *usage);
/* The kernel has begun a period afresh, so what was counted towards the last is not lost. */
void loss_account_restart_period(struct loss_account *account);

void usage_add(struct usage *sum, const struct usage *part);
/* One CPU should have been counted for `span`; any shortfall lowers the coverage. */
void usage_add_gap(struct usage *usage, uint64_t span);

/*
 * What to multiply sampled periods by: 1 at least. CPUs are weighted by their events rather than
 * their time, or idle ones would hide a busy one that is throttled.
 */
double usage_scale(const struct usage *usage);
/* The share of the time that the scaled samples stand for; the rest is not extrapolated. */
double usage_watched(const struct usage *usage);

/* Whether a hardware event really counts. A dead one opens, but reads zero whatever happens. */
enum liveness {
	LIVENESS_UNPROVEN,
	LIVENESS_ALIVE,
	LIVENESS_DEAD,
};

/* Starts as zeros. */
struct liveness_watch {
	bool counted;
	double silent_work; /* ns for which CPUs were busy while it had a counter */
};

/* `busy` is the CPU time, in ns, of the work that the event was watching during `usage`. */
enum liveness liveness_update(struct liveness_watch *watch, const struct usage *usage,
			      uint64_t busy);
