#include "store/quotas.h"

#include <math.h>

#include "common/containers.h"
#include "store/buckets.h"

#define LAST_TIER (TIER_COUNT - 1)
/* What has yet to be added to a parent is cut last, since the parent would lose it too. */
#define NEW_FACTOR 2
/* A bucket that a mark has cut short gets at least this part of its span's quota. */
#define LEAST_PART (1.0 / 8)
#define LEAST_NARROW_PART (1.0 / 60)
#define LEAST_USEFUL_BYTES 1500
#define WORTH_TRIMMING 1.15
/* Parts of the room within which days keep their histograms: for all of them, and for any one. */
#define DAYS_ROWS_SHARE 0.4
#define DAY_ROWS_SHARE (1.0 / 16)
#define HIGHEST_LEVEL 1e6
#define HALVINGS 24

#define CLAIM(claims, index) (&g_array_index((claims), struct claim, (index)))

static double with_names(const struct claim *claim, double own_bytes)
{
	return own_bytes * (claim->bytes + claim->name_bytes) / MAX(claim->bytes, 1);
}

/* A day's histogram is on top of its quota. */
static double spared_bytes(const struct claim *claim)
{
	return claim->tier == LAST_TIER && claim->keeps_rows
		       ? with_names(claim, claim->histogram_bytes)
		       : 0;
}

static double claimed_bytes(const struct claim *claim)
{
	return claim->bytes + claim->name_bytes - spared_bytes(claim);
}

static int64_t kb_at_age(const struct tier *tier, int64_t age)
{
	const struct quota *quota = tier->quotas;

	while (quota->younger_than && age >= quota->younger_than)
		quota++;
	return quota->kb;
}

/* The claims from `first` on are those of one span, which is `age` spans old. */
static void allot_span(GArray *claims, guint first, int64_t age, int64_t room)
{
	double length = 1;

	for (guint i = first; i < claims->len; i++)
		length += CLAIM(claims, i)->length;
	for (guint i = first; i < claims->len; i++) {
		struct claim *claim = CLAIM(claims, i);
		const struct tier *tier = &tiers[claim->tier];
		double part = claim->tier ? MAX(claim->length / length, LEAST_PART)
					  : CLAMP((double)claim->length / tier_span(0),
						  LEAST_NARROW_PART, 1);

		claim->quota = claim->is_new
				       ? NEW_FACTOR * MAX(part * tier_scale(tier->new_kb, room),
							  LEAST_NEW_BYTES)
				       : 1 + part * tier_scale(kb_at_age(tier, age), room);
	}
}

/* A year of a busy host's rows would take the room that last night needs. */
static bool may_keep_rows(const struct claim *claim, int64_t age, bool is_abridged)
{
	/* Fewer rows are made from the cells, so those that have no cells left must stay. */
	return claim->tier == LAST_TIER &&
	       (age < RECENT_DAYS || !is_abridged || claim->folding >= FOLDING_ALL_BUT_ROWS);
}

static void spare_days_rows(GArray *claims, int64_t room)
{
	double spared = 0;

	STRUCTS_FOR_EACH(struct claim, claim, i, claims) {
		double bytes = with_names(claim, claim->histogram_bytes);

		if (!claim->may_keep_rows || bytes > room * DAY_ROWS_SHARE)
			continue;
		spared += bytes;
		claim->keeps_rows = spared <= room * DAYS_ROWS_SHARE;
	}
}

GArray *quotas_list(struct db *db, int64_t room)
{
	GArray *claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
	sqlite3_stmt *row =
		db_query(db, "SELECT id, parent_id, tier, end - start, bytes, histogram_bytes, "
			     "name_bytes, start, open, folding, abridged FROM bucket "
			     "ORDER BY tier DESC, first_sequence DESC");
	int64_t span = 0, age = 0;
	guint first = 0;

	while (db_next(db, row)) {
		struct claim claim = { .id = db_int(row, 0),
				       .parent = db_int(row, 1),
				       .tier = CLAMP(db_int(row, 2), 0, LAST_TIER),
				       .length = db_int(row, 3),
				       .bytes = db_int(row, 4),
				       .histogram_bytes = db_int(row, 5),
				       .name_bytes = db_int(row, 6),
				       .folding = db_int(row, 9) };
		bool is_same_tier = claims->len && CLAIM(claims, first)->tier == claim.tier;

		if (!is_same_tier || db_int(row, 7) / tier_span(claim.tier) != span) {
			allot_span(claims, first, age, room);
			first = claims->len;
			age = is_same_tier ? age + 1 : 0;
		}
		span = db_int(row, 7) / tier_span(claim.tier);
		claim.is_new = db_int(row, 8) || (!claim.parent && claim.tier != LAST_TIER);
		/* A fleet's database has an hour's rows, which must be the same if sent again. */
		claim.keeps_rows = claim.tier == SHIPPED_TIER;
		claim.may_keep_rows = may_keep_rows(&claim, age, db_int(row, 10));
		g_array_append_val(claims, claim);
	}
	allot_span(claims, first, age, room);
	spare_days_rows(claims, room);
	STRUCTS_FOR_EACH(struct claim, claim, i, claims)
		claim->is_settled =
			!claim->parent &&
			claim->folding >= (claim->keeps_rows ? FOLDING_ALL_BUT_ROWS : FOLDING_MOST);
	return claims;
}

/* What the rest of the current five minutes will take, at the rate of the newest bucket. */
static double coming_bytes(const GArray *claims, int64_t room)
{
	double rate = -1, length = 0;

	STRUCTS_FOR_EACH(const struct claim, claim, i, claims) {
		if (claim->tier)
			continue;
		rate = rate < 0 ? (double)claim->bytes / MAX(claim->length, NS_PER_S) : rate;
		length += claim->is_new ? claim->length : 0;
	}
	rate = CLAMP(rate, 0, (double)tier_scale(tiers[0].new_kb, room) / tier_span(0));
	return rate * MAX(tier_span(0) - length, 0);
}

double quotas_level(const GArray *claims, int64_t room, double excess)
{
	double low = 1 / HIGHEST_LEVEL, high = HIGHEST_LEVEL;

	excess += coming_bytes(claims, room);
	for (int i = 0; i < HALVINGS; i++) {
		double level = sqrt(low * high), freed = 0;

		STRUCTS_FOR_EACH(const struct claim, claim, at, claims)
			if (!claim->is_settled)
				freed += MAX(claimed_bytes(claim) - level * claim->quota, 0);
		*(freed >= excess ? &low : &high) = level;
	}
	return low;
}

struct claim *quotas_most_exceeded(GArray *claims, double level)
{
	double highest = level * WORTH_TRIMMING;
	struct claim *chosen = NULL;

	STRUCTS_FOR_EACH(struct claim, claim, i, claims) {
		double ratio = claimed_bytes(claim) / claim->quota;

		if (!claim->is_settled && ratio >= highest) {
			highest = ratio;
			chosen = claim;
		}
	}
	return chosen;
}

int64_t quota_own_bytes(const struct claim *claim, double level)
{
	return (level * claim->quota + spared_bytes(claim)) / with_names(claim, 1);
}

static bool is_worth_keeping(const struct claim *claim, double level)
{
	return quota_own_bytes(claim, level) >=
	       LEAST_USEFUL_BYTES + (claim->keeps_rows ? claim->histogram_bytes : 0);
}

bool quotas_keep_family(const GArray *claims, const struct claim *claim, double level)
{
	if (!claim->parent)
		return true;
	STRUCTS_FOR_EACH(const struct claim, sibling, i, claims)
		if (sibling->parent == claim->parent && is_worth_keeping(sibling, level))
			return true;
	return false;
}
