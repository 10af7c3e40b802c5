#include "collect/governor.h"

#include <glib.h>
#include <math.h>

/* The allowance is this many seconds at the limit. A limit under 1% is meant to be tight. */
#define LONGEST_ALLOWANCE 1200.0
#define SHORTEST_ALLOWANCE 20.0
#define LIMIT_WITH_LONGEST_ALLOWANCE 0.01
/* The server tells of its work a second late. */
#define SHORTEST_SPAN 2.0
/* Long enough to take in the writing of a bucket. */
#define SPAN 10.0
#define LONGEST_SETTLING 60.0
#define MOST_STEPS_AT_ONCE 4
#define LONGEST_PATIENCE 640.0
/* A step back must leave the cost under this part of the limit. */
#define HEADROOM 0.8

static double allowance(const struct governor *governor)
{
	double limit = governor->setup.limit, part = limit / LIMIT_WITH_LONGEST_ALLOWANCE;

	return limit *
	       CLAMP(LONGEST_ALLOWANCE * part * part, SHORTEST_ALLOWANCE, LONGEST_ALLOWANCE);
}

static unsigned int stack_steps(const struct governor *governor)
{
	return governor->setup.has_stacks ? g_bit_storage(GOVERNOR_FEWEST_STACKS) - 1 : 0;
}

/* Odd, like the default, to keep out of step with programs' round periods. */
static unsigned int halved_rate(unsigned int rate, unsigned int times)
{
	return times ? MAX(rate >> times | 1, GOVERNOR_LOWEST_RATE) : rate;
}

static unsigned int most_steps(const struct governor *governor)
{
	const struct governor_setup *setup = &governor->setup;
	unsigned int times = 0;

	while (setup->follows_rate && halved_rate(setup->rate, times) > GOVERNOR_LOWEST_RATE)
		times++;
	return MIN(stack_steps(governor) + times, GOVERNOR_MOST_STEPS);
}

unsigned int governor_stacks_one_in(const struct governor *governor)
{
	return 1U << MIN(governor->steps, stack_steps(governor));
}

unsigned int governor_rate(const struct governor *governor)
{
	return halved_rate(governor->setup.rate,
			   governor->steps - MIN(governor->steps, stack_steps(governor)));
}

void governor_init(struct governor *governor, const struct governor_setup *setup)
{
	*governor = (struct governor){ .setup = *setup, .patience = SPAN };
	governor->credit = allowance(governor);
}

static void thin(struct governor *governor, double share)
{
	double limit = governor->setup.limit;
	/* Rounded down, since a span in which a bucket was written overstates the cost. */
	double needed = CLAMP(floor(log2(share / limit)), 1, MOST_STEPS_AT_ONCE);
	double until_written = MIN(governor->setup.interval, LONGEST_SETTLING) + SHORTEST_SPAN;
	unsigned int most = most_steps(governor);

	governor->is_stuck = governor->steps == most;
	governor->steps = MIN(governor->steps + (unsigned int)needed, most);
	if (!governor->is_stuck)
		governor->settling = until_written;
	if (governor->went_back)
		governor->patience = MIN(2 * governor->patience, LONGEST_PATIENCE);
	governor->went_back = false;
	/* Or writing one bucket could bring another step. */
	governor->credit = MIN(until_written * limit, allowance(governor));
}

/*
 * A step may have saved far less than half, so one that is not sure to fit is tried too, when the
 * whole allowance is there to pay for it. If it fails, the load must fall before the next try.
 */
static bool is_worth_a_try(const struct governor *governor, double share)
{
	return governor->credit >= allowance(governor) &&
	       share < HEADROOM * (governor->tried_at[governor->steps] ?: governor->setup.limit);
}

static void recover(struct governor *governor, double share)
{
	double sure_to_fit = floor(log2(HEADROOM * governor->setup.limit / share));

	if (sure_to_fit >= 1) {
		governor->steps -= (unsigned int)MIN(sure_to_fit, governor->steps);
	} else if (is_worth_a_try(governor, share)) {
		governor->tried_at[governor->steps--] = share;
	} else {
		return;
	}
	governor->went_back = true;
	governor->held = 0;
	governor->is_stuck = false;
}

/* Once a step back has held for long, earlier failures say little about the load. */
static void forget_failures(struct governor *governor)
{
	if (!governor->went_back || governor->held < LONGEST_PATIENCE ||
	    governor->credit < allowance(governor))
		return;
	governor->went_back = false;
	for (unsigned int step = governor->steps + 1; step <= GOVERNOR_MOST_STEPS; step++)
		governor->tried_at[step] = 0;
	if (!governor->steps)
		governor->patience = SPAN;
}

/* Rounds, since ticks come a little early or late. */
static bool has_lasted(struct cost_span span, double seconds)
{
	return round(span.time) >= seconds;
}

static double mean_of(struct cost_span span)
{
	return span.cost / span.time;
}

static struct cost_span extended(struct cost_span span, double share, double seconds)
{
	return (struct cost_span){ span.cost + share * seconds, span.time + seconds };
}

/* BPF's time leaves users' requests out, and the daemon's is usually of about the same size. */
static double daemon_share(const struct sampling_cost *cost)
{
	return cost->is_mixed ? MIN(cost->daemon, cost->bpf) : cost->daemon;
}

double sampling_cost_share(const struct sampling_cost *cost)
{
	return cost->bpf + daemon_share(cost);
}

/* BPF's time falls at once after a step. The daemon's lags, so it is inferred for a while. */
static double share_to_judge(struct governor *governor, const struct sampling_cost *cost,
			     double seconds)
{
	double daemon = daemon_share(cost), kept = exp(-seconds / SPAN);

	if (governor->settling > 0) {
		governor->settling -= seconds;
		if (governor->usual_bpf > 0)
			daemon = MIN(daemon,
				     cost->bpf * governor->usual_daemon / governor->usual_bpf);
	} else {
		governor->usual_bpf = governor->usual_bpf * kept + cost->bpf * seconds;
		governor->usual_daemon = governor->usual_daemon * kept + daemon * seconds;
	}
	return cost->bpf + daemon;
}

void governor_update(struct governor *governor, const struct sampling_cost *cost, double seconds)
{
	double limit = governor->setup.limit, share = share_to_judge(governor, cost, seconds);

	governor->credit = MIN(governor->credit + (limit - share) * seconds, allowance(governor));
	governor->recent = extended(governor->recent, share, seconds);
	governor->watched = extended(governor->watched, share, seconds);
	governor->held += seconds;
	forget_failures(governor);
	if (governor->credit <= 0 && has_lasted(governor->recent, SHORTEST_SPAN) &&
	    mean_of(governor->recent) > limit) {
		thin(governor, mean_of(governor->recent));
		governor->recent = governor->watched = (struct cost_span){ 0 };
	}
	if (has_lasted(governor->recent, SPAN)) {
		governor->is_stuck &= mean_of(governor->recent) > limit;
		governor->recent = (struct cost_span){ 0 };
	}
	if (has_lasted(governor->watched, governor->patience)) {
		if (governor->steps)
			recover(governor, mean_of(governor->watched));
		governor->watched = (struct cost_span){ 0 };
	}
}
