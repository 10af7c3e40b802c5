#include "inspect/memory_budget.h"

#include <inttypes.h>

#include "common/containers.h"

/* Signed, since what is left over may be less than nothing. */
struct tally {
	int64_t held;
	int64_t in_reserve[BUDGET_SIDES]; /* held by small jobs */
	int64_t streams;
	int64_t jit; /* of that */
	int64_t coming_back; /* held by jobs that are at work, and so will end */
};

static bool is_small(const struct memory_claim *claim)
{
	return MAX(claim->held, claim->wanted) <= BUDGET_SMALL_JOB;
}

static struct tally tally_of(const GPtrArray *claims)
{
	struct tally tally = { 0 };

	ARRAY_FOR_EACH(const struct memory_claim, claim, i, claims) {
		tally.held += claim->held;
		if (is_small(claim))
			tally.in_reserve[claim->side] += claim->held;
		if (claim->is_jit)
			tally.jit += claim->held;
		if (claim->side == SIDE_STREAMS)
			tally.streams += claim->held;
		else if (!claim->wanted)
			tally.coming_back += claim->held;
	}
	return tally;
}

static int64_t reserve_left(const struct tally *tally, enum budget_side side)
{
	return MAX((int64_t)BUDGET_RESERVE - tally->in_reserve[side], 0);
}

/* How much more it can have now, leaving the reserves that are not for it. */
static int64_t room_for(const struct tally *tally, const struct memory_claim *claim)
{
	int64_t room = (int64_t)BUDGET_BYTES - tally->held;

	for (enum budget_side side = 0; side < BUDGET_SIDES; side++)
		if (side != claim->side || !is_small(claim))
			room -= reserve_left(tally, side);
	return room;
}

/* What it could have if every job but the streams ended. */
static uint64_t ceiling_of(const struct tally *tally, const struct memory_claim *claim)
{
	uint64_t for_streams = tally->streams + reserve_left(tally, SIDE_STREAMS);

	if (claim->is_jit)
		return MIN(claim->most, BUDGET_FOR_JIT - tally->jit + claim->held);
	if (claim->side == SIDE_STREAMS)
		return claim->most;
	return MIN(claim->most, BUDGET_BYTES - 2 * BUDGET_RESERVE - for_streams);
}

/* The youngest job that holds memory while it waits for more. */
static struct memory_claim *find_idle_holder(const GPtrArray *claims, guint from, bool only_large)
{
	for (guint i = claims->len; i-- > from;) {
		struct memory_claim *claim = claims->pdata[i];

		if (claim->held && claim->wanted && claim->side != SIDE_STREAMS &&
		    !(only_large && is_small(claim)))
			return claim;
	}
	return NULL;
}

/* A job that grows gets a quarter more than it asks for, if that is to spare, so it asks seldom. */
static uint64_t size_grant(const struct memory_claim *claim, uint64_t ceiling, int64_t room)
{
	uint64_t most = MIN(ceiling, is_small(claim) ? BUDGET_SMALL_JOB : UINT64_MAX);

	most = MIN(most, claim->held + room);
	return MIN(MAX(claim->wanted, claim->held + claim->held / 4), most);
}

struct budget_step budget_next_step(const GPtrArray *claims)
{
	struct tally tally = tally_of(claims);
	bool older_waits = false;

	ARRAY_FOR_EACH(struct memory_claim, claim, i, claims) {
		int64_t more = (int64_t)(claim->wanted - claim->held);
		uint64_t ceiling = ceiling_of(&tally, claim);
		int64_t room = room_for(&tally, claim);
		bool reserved = is_small(claim) && more <= reserve_left(&tally, claim->side);
		struct memory_claim *idle = NULL;

		if (!claim->wanted)
			continue;
		if (claim->wanted > ceiling)
			return (struct budget_step){ BUDGET_REFUSE, claim, ceiling };
		if (reserved)
			room = (int64_t)BUDGET_BYTES - tally.held;
		else if (older_waits && claim->side != SIDE_STREAMS)
			continue;
		if (more <= room)
			return (struct budget_step){ BUDGET_GRANT, claim,
						     size_grant(claim, ceiling,
								reserved ? more : room) };
		if (reserved)
			idle = find_idle_holder(claims, 0, true);
		else if (!older_waits && more > room + tally.coming_back)
			idle = find_idle_holder(claims, i + 1, false);
		if (idle)
			return (struct budget_step){ BUDGET_TAKE_BACK, idle, 0 };
		older_waits = true;
	}
	return (struct budget_step){ .action = BUDGET_WAIT };
}

void budget_explain_refusal(struct budget_step step, struct error *why)
{
	const char *advice = "; if its debug information is compressed, storing it plain may help "
			     "(objcopy --decompress-debug-sections)";

	if (step.claim->is_jit && step.bytes < step.claim->most)
		error_format(why,
			     "the readers of JIT symbols have used up the %" PRIu64
			     " MB of memory that they share",
			     BUDGET_FOR_JIT >> 20);
	else
		error_format(why,
			     "reading it takes more than the %" PRIu64
			     " MB of memory that it can have, of the inspectors' 512%s",
			     step.bytes >> 20, step.claim->side == SIDE_STREAMS ? "" : advice);
}
