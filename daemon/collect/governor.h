/*
 * Decides how much to thin sampling so that its cost stays under --max-cpu. No system calls.
 *
 * Thinning goes in steps, each of which halves the stacks or, once those are at their floor, the
 * rate. So a step saves at most half of the cost, and a step back at most doubles it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GOVERNOR_FEWEST_STACKS 16 /* one in this many samples */
#define GOVERNOR_LOWEST_RATE 9
#define GOVERNOR_MOST_STEPS 20 /* more than any rate needs to reach the floor */

struct governor_setup {
	double limit; /* a share of the host's CPUs */
	unsigned int rate; /* as configured */
	bool has_stacks;
	bool follows_rate; /* some event has no fixed period */
	double interval; /* seconds: samples are written up to this long after they are taken */
};

/* In shares of the host's CPUs. */
struct sampling_cost {
	double bpf, daemon;
	bool is_mixed; /* the daemon's includes work for a user's recording or mark */
};

/* Time here is in seconds, and cost in seconds of the whole host: a share times a time. */
struct cost_span {
	double cost, time;
};

struct governor {
	struct governor_setup setup;
	unsigned int steps; /* taken so far */
	double credit; /* what is left of the allowance for bursts; below 0 if overdrawn */
	struct cost_span recent; /* what a step is judged by */
	bool is_stuck; /* over the limit, with no step left to take */
	double settling; /* time left in which the daemon works on samples from before a step */
	double usual_bpf, usual_daemon; /* recent costs outside such times */

	struct cost_span watched; /* what a step back is judged by */
	double patience; /* how long that must be; it grows when steps back prove wrong */
	bool went_back; /* the last move */
	double held; /* the time since then */
	/* By `steps`: the share at which a step back from there was tried in vain, or 0. */
	double tried_at[GOVERNOR_MOST_STEPS + 1];
};

/* The two parts together, without the work for users. */
double sampling_cost_share(const struct sampling_cost *cost);

/* Starts with nothing thinned and the whole allowance. */
void governor_init(struct governor *governor, const struct governor_setup *setup);
/* Takes the cost of the last `seconds`. */
void governor_update(struct governor *governor, const struct sampling_cost *cost, double seconds);

unsigned int governor_stacks_one_in(const struct governor *governor);
unsigned int governor_rate(const struct governor *governor);
