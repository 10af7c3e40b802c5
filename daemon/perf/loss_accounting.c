#include "perf/loss_accounting.h"

#include <glib.h>

#include "common/clock.h"

/* One period is always under way, and the last one's interrupt may not have been taken yet. */
#define PERIODS_IN_FLIGHT 2

/* Any event worth sampling happens at least once in this much work. */
#define WORK_WITHOUT_A_COUNT NS_PER_S

static uint64_t growth(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

static uint64_t take_lost_samples(struct loss_account *account, uint64_t counted, uint64_t sampled,
				  int64_t period)
{
	int64_t lost;

	account->owed += (int64_t)(counted - sampled);
	lost = MAX(account->owed / period - (PERIODS_IN_FLIGHT - 1), 0);
	account->owed -= lost * period;
	return lost;
}

void loss_account_advance(struct loss_account *account, const struct sampled_reading *now,
			  uint64_t period, struct usage *usage)
{
	const struct sampled_reading *last = &account->last;
	uint64_t count = growth(last->count, now->count);
	uint64_t enabled = growth(last->enabled, now->enabled);
	uint64_t running = MIN(growth(last->running, now->running), enabled);
	uint64_t sampled = growth(last->sampled, now->sampled);
	uint64_t allowed = growth(last->allowed, now->allowed);
	/* By events and not by time, or the idle part of a second would dilute it. */
	double throttling =
		allowed ? (double)growth(last->withheld, now->withheld) / MAX(allowed, sampled) : 0;
	double scale = running ? (1 + throttling) * enabled / running : 1;

	usage->count += count;
	usage->estimate += count * scale;
	usage->enabled += enabled;
	usage->running += running;
	usage->throttling = MAX(usage->throttling, throttling);
	if (!running)
		usage->starved += enabled;
	if (period)
		usage->lost += take_lost_samples(account, count, sampled, period);
	account->last = *now;
}

void loss_account_restart_period(struct loss_account *account)
{
	account->owed = MIN(account->owed, 0);
}

void usage_add(struct usage *sum, const struct usage *part)
{
	sum->count += part->count;
	sum->estimate += part->estimate;
	sum->enabled += part->enabled;
	sum->running += part->running;
	sum->throttling = MAX(sum->throttling, part->throttling);
	sum->starved += part->starved;
	sum->lost += part->lost;
}

void usage_add_gap(struct usage *usage, uint64_t span)
{
	uint64_t gap = growth(usage->enabled, span);

	usage->enabled += gap;
	usage->starved += gap;
}

double usage_scale(const struct usage *usage)
{
	return usage->count ? usage->estimate / usage->count : 1;
}

double usage_watched(const struct usage *usage)
{
	return usage->enabled ? 1 - (double)usage->starved / usage->enabled : 0;
}

enum liveness liveness_update(struct liveness_watch *watch, const struct usage *usage,
			      uint64_t busy)
{
	watch->counted |= usage->count > 0;
	if (watch->counted)
		return LIVENESS_ALIVE;
	if (usage->enabled)
		watch->silent_work += (double)busy * usage->running / usage->enabled;
	return watch->silent_work >= WORK_WITHOUT_A_COUNT ? LIVENESS_DEAD : LIVENESS_UNPROVEN;
}
