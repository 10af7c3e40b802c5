#include "store/shrink.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "common/units.h"
#include "store/buckets.h"
#include "store/recordings.h"
#include "store/rollup.h"
#include "store/sweep.h"
#include "store/tiers.h"

/* Fractions of the room. Shrinking frees more than it must, since a round reads the whole file. */
#define SHRINK_TO 0.9
/* Totals are reduced only above this. It exceeds SHRINK_TO, so a burst of detail spares them. */
#define TOTALS_SHARE 0.95
#define RECORDINGS_SHARE 0.25
#define MARKS_SHARE 0.0625
/* A bucket larger than this is reduced before older ones. */
#define OVERSIZE_SHARE 0.0625
/* One for each tier. Stacks that are still there after so many are common to many buckets. */
#define OVERSIZE_ROUNDS TIER_COUNT

#define VACUUM_STEP "256"

#define QUIET_TIME (3600 * NS_PER_S)

/* A round is one sweep, and then as many steps as should free enough. */
struct round {
	struct db *db;
	int64_t room;
	unsigned int number;
	int64_t replaced; /* the recording that a new one will replace, or 0 */
	struct inventory inventory;
	GHashTable *coarsenings; /* by bucket, the enum coarsening applied to it so far */
	int64_t released; /* bytes of the shared rows that the next sweep will delete */
	bool is_stale; /* `inventory` no longer describes the database */
	int64_t lost[EARLY_LOSS_KINDS]; /* by the step under way */
};

/* Deletes or coarsens one thing, within a transaction. False if it finds nothing to do. */
typedef bool step(struct round *round);

static int64_t all_bytes(const struct sized_item *item)
{
	return item->own_bytes + item->stack_bytes + item->evidence_bytes + item->name_bytes;
}

static void release(struct round *round, GArray *items, guint index)
{
	round->released += all_bytes(ITEM(items, index)) - ITEM(items, index)->own_bytes;
	g_array_remove_index(items, index);
}

static int64_t sum_of(const GArray *items, int64_t (*bytes_of)(const struct sized_item *item))
{
	int64_t bytes = 0;

	STRUCTS_FOR_EACH(const struct sized_item, item, i, items)
		bytes += bytes_of(item);
	return bytes;
}

/* The oldest recording of the user whose recordings take most space. */
static bool delete_recording(struct round *round)
{
	g_autoptr(GHashTable) by_owner = id_table_create(NULL);
	GArray *recordings = round->inventory.recordings;
	int64_t most = -1, largest_owner = 0;

	STRUCTS_FOR_EACH(const struct sized_item, recording, i, recordings) {
		int64_t owner = recording->owner;
		int64_t bytes = (intptr_t)g_hash_table_lookup(by_owner, ID_KEY(owner)) +
				all_bytes(recording);

		g_hash_table_insert(by_owner, ID_KEY(owner), ID_KEY(bytes));
		largest_owner = bytes > most ? owner : largest_owner;
		most = MAX(most, bytes);
	}
	for (guint i = recordings->len; i--;) {
		if (ITEM(recordings, i)->owner != largest_owner)
			continue;
		recordings_delete(round->db, ITEM(recordings, i)->id);
		release(round, recordings, i);
		round->lost[LOST_RECORDINGS]++;
		return true;
	}
	return false;
}

static bool delete_replaced_recording(struct round *round)
{
	STRUCTS_FOR_EACH(const struct sized_item, recording, i, round->inventory.recordings) {
		if (recording->id != round->replaced)
			continue;
		recordings_delete(round->db, round->replaced);
		release(round, round->inventory.recordings, i);
		return true;
	}
	return false;
}

static bool delete_recording_over_share(struct round *round)
{
	return sum_of(round->inventory.recordings, all_bytes) > round->room * RECORDINGS_SHARE &&
	       delete_recording(round);
}

static enum coarsening coarsening_of(const struct round *round, const struct sized_item *bucket)
{
	return (intptr_t)g_hash_table_lookup(round->coarsenings, ID_KEY(bucket->id));
}

static bool coarsen(struct round *round, struct sized_item *bucket, enum coarsening level)
{
	static const enum early_loss losses[] = { [COARSEN_STACKS] = LOST_STACKS,
						  [COARSEN_OFFSETS] = LOST_OFFSETS,
						  [COARSEN_TO_LARGEST] = LOST_SMALL_ROWS,
						  [COARSEN_TO_USERS] = LOST_NAMES };
	int64_t names_kept = bucket->name_bytes;
	AUTO(dictionary) *dictionary = dictionary_create(round->db);
	bool changed = buckets_coarsen(dictionary, bucket->id, level);

	if (changed && level >= COARSEN_TO_LARGEST) {
		int64_t bytes =
			db_value(round->db, "SELECT bytes FROM bucket WHERE id = ?", bucket->id);

		names_kept *= MIN((double)bytes / MAX(bucket->own_bytes, 1), 1);
		bucket->own_bytes = bytes;
	}
	round->lost[losses[level]] += changed;
	round->released += bucket->stack_bytes + bucket->name_bytes - names_kept;
	bucket->name_bytes = names_kept;
	bucket->stack_bytes = 0;
	bucket->has_stacks = false;
	if (level >= COARSEN_OFFSETS) {
		round->released += bucket->evidence_bytes;
		bucket->offset_bytes = bucket->evidence_bytes = 0;
	}
	g_hash_table_insert(round->coarsenings, ID_KEY(bucket->id), ID_KEY(level));
	return true;
}

static bool fold_oversize_stacks(struct round *round)
{
	if (round->number > OVERSIZE_ROUNDS)
		return false;
	for (guint i = round->inventory.buckets->len; i--;) {
		struct sized_item *bucket = ITEM(round->inventory.buckets, i);

		if (bucket->stack_bytes > round->room * OVERSIZE_SHARE)
			return coarsen(round, bucket, COARSEN_STACKS);
	}
	return false;
}

static void delete_children(struct round *round, int64_t parent)
{
	g_autoptr(GHashTable) family = id_table_create(NULL);
	GArray *buckets = round->inventory.buckets;

	buckets_delete_children(round->db, parent);
	g_hash_table_add(family, ID_KEY(parent));
	/* A parent is listed before its children. */
	for (guint i = 0; i < buckets->len;) {
		if (!g_hash_table_contains(family, ID_KEY(ITEM(buckets, i)->parent))) {
			i++;
			continue;
		}
		g_hash_table_add(family, ID_KEY(ITEM(buckets, i)->id));
		release(round, buckets, i);
		round->lost[LOST_NARROW_BUCKETS]++;
	}
}

/* What can go with no loss to the totals. Not 0 if anything can. */
static int64_t detail_bytes(const struct sized_item *bucket)
{
	if (bucket->parent)
		return all_bytes(bucket) + 1;
	return bucket->stack_bytes + bucket->has_stacks + bucket->offset_bytes +
	       bucket->evidence_bytes;
}

static int64_t tier_with_most_detail(const GArray *buckets)
{
	int64_t most = 0, chosen = -1, bytes = 0;

	STRUCTS_FOR_EACH(const struct sized_item, bucket, i, buckets) {
		bytes = i && bucket[-1].tier == bucket->tier ? bytes : 0;
		bytes += detail_bytes(bucket);
		chosen = bytes > most ? bucket->tier : chosen;
		most = MAX(most, bytes);
	}
	return chosen;
}

static bool reduce_largest_tier(struct round *round)
{
	GArray *buckets = round->inventory.buckets;
	int64_t tier = tier_with_most_detail(buckets);
	struct sized_item *with_stacks = NULL, *with_offsets = NULL;

	for (guint i = buckets->len; i--;) {
		struct sized_item *bucket = ITEM(buckets, i);

		if (bucket->tier != tier)
			continue;
		if (bucket->parent) {
			delete_children(round, bucket->parent);
			return true;
		}
		with_stacks = with_stacks ?: bucket->has_stacks ? bucket : NULL;
		with_offsets = with_offsets ?: bucket->offset_bytes ? bucket : NULL;
	}
	if (with_stacks)
		return coarsen(round, with_stacks, COARSEN_STACKS);
	return with_offsets && coarsen(round, with_offsets, COARSEN_OFFSETS);
}

/* The older half of the marks of the user who has most. A name is in the table and an index. */
static bool delete_marks_over_share(struct round *round)
{
	struct db *db = round->db;

	if (db_value(db, "SELECT sum(2 * length(name) + ?) FROM mark", db_row_bytes(0)) <=
	    round->room * MARKS_SHARE)
		return false;
	db_value(db,
		 "WITH most AS (SELECT owner, count(*) AS marks FROM mark GROUP BY 1 ORDER BY 2 "
		 "DESC LIMIT 1) DELETE FROM mark WHERE id IN (SELECT id FROM mark JOIN most "
		 "USING (owner) ORDER BY id LIMIT (SELECT (marks + 1) / 2 FROM most))");
	round->lost[LOST_MARKS] += sqlite3_changes(db->handle);
	return true;
}

/* Leaves one bucket for each day, once the narrow ones that this copies have been deleted. */
static bool roll_up_days(struct round *round)
{
	AUTO(dictionary) *dictionary = dictionary_create(round->db);

	round->is_stale = rollup_early(dictionary);
	return round->is_stale;
}

/* An oversize day first, else the oldest of the days that have been coarsened least. */
static bool fold_day(struct round *round)
{
	struct sized_item *chosen = NULL;

	for (guint i = round->inventory.buckets->len; i--;) {
		struct sized_item *day = ITEM(round->inventory.buckets, i);

		if (coarsening_of(round, day) == COARSEN_TO_USERS)
			continue;
		if (all_bytes(day) > round->room * OVERSIZE_SHARE) {
			chosen = day;
			break;
		}
		if (!chosen || (coarsening_of(round, chosen) == COARSEN_TO_LARGEST &&
				coarsening_of(round, day) < COARSEN_TO_LARGEST))
			chosen = day;
	}
	return chosen &&
	       coarsen(round, chosen, MAX(coarsening_of(round, chosen) + 1, COARSEN_TO_LARGEST));
}

static bool delete_oldest_day(struct round *round)
{
	GArray *days = round->inventory.buckets;

	/* What is folded away must be swept first, since that may be enough. */
	round->is_stale = round->released > 0;
	if (round->is_stale || days->len < 2)
		return round->is_stale;
	buckets_delete(round->db, ITEM(days, days->len - 1)->id);
	release(round, days, days->len - 1);
	round->lost[LOST_DAYS]++;
	return true;
}

/* In order of preference. A step is taken only if none before it can be. */
static step *const steps[] = {
	delete_replaced_recording,
	delete_recording_over_share,
	fold_oversize_stacks,
	reduce_largest_tier,
#define STEPS_FOR_A_RECORDING 4
	delete_recording,
	delete_marks_over_share,
	roll_up_days,
#define STEPS_FOR_DETAIL 7
	fold_day,
	delete_oldest_day,
};

static int begin_round(struct round *round, struct error *error)
{
	inventory_clear(&round->inventory);
	round->number++;
	round->released = 0;
	round->is_stale = false;
	db_begin(round->db);
	round->inventory = sweep_run(round->db, INT64_MAX);
	return db_commit(round->db, error);
}

/* Returns 1 if one of the first `count` steps could be taken. */
static int take_step(struct round *round, size_t count, struct early_losses *losses,
		     struct error *error)
{
	bool taken = false;
	int result;

	memset(round->lost, 0, sizeof(round->lost));
	db_begin(round->db);
	for (size_t i = 0; i < count && !taken; i++)
		taken = steps[i](round);
	result = db_commit(round->db, error);
	for (int kind = 0; result == 0 && kind < EARLY_LOSS_KINDS; kind++)
		losses->counts[kind] += round->lost[kind];
	return result ?: taken;
}

/* Call after a sweep. It ends with another if anything has changed. */
static int shrink(struct round *round, int64_t target, size_t step_count,
		  struct early_losses *losses, struct error *error)
{
	bool changed = false;

	for (;;) {
		bool enough = db_used_bytes(round->db) - round->released <= target;
		int result =
			enough || round->is_stale ? 0 : take_step(round, step_count, losses, error);

		if (result < 0 || (result == 0 && !changed))
			return result;
		changed = result;
		result = changed ? 0 : begin_round(round, error);
		if (result < 0)
			return result;
	}
}

/* In steps, since every page that moves passes through the log. */
static void vacuum_to(struct db *db, int64_t bytes)
{
	int64_t pages = db_value(db, "PRAGMA page_count");

	while (pages * DB_PAGE_BYTES > bytes) {
		int64_t before = pages;

		db_script(db, "PRAGMA incremental_vacuum(" VACUUM_STEP ")");
		db_value(db, "PRAGMA wal_checkpoint");
		pages = db_value(db, "PRAGMA page_count");
		if (pages >= before)
			break;
	}
}

int shrink_to_fit(struct db *db, int64_t room, struct early_losses *losses, struct error *error)
{
	g_autoptr(GHashTable) coarsenings = id_table_create(NULL);
	struct round round = { .db = db, .room = room, .coarsenings = coarsenings };
	int result = 0;

	if (db_used_bytes(db) > room) {
		result = begin_round(&round, error)
				 ?: shrink(&round, room * SHRINK_TO, STEPS_FOR_DETAIL, losses,
					   error);
		if (result == 0 && db_used_bytes(db) > room * TOTALS_SHARE)
			result = shrink(&round, room * SHRINK_TO, G_N_ELEMENTS(steps), losses,
					error);
		inventory_clear(&round.inventory);
	}
	vacuum_to(db, room);
	return result ?: db_result(db, error);
}

/* The free space, or as much of the recordings' share as deleting detail could free. */
static int64_t room_for_recording(const struct round *round)
{
	int64_t share = round->room * RECORDINGS_SHARE;
	int64_t replaced = 0, others = 0, free, spare;

	STRUCTS_FOR_EACH(const struct sized_item, recording, i, round->inventory.recordings)
		if (recording->id == round->replaced)
			replaced = all_bytes(recording);
		else
			others += all_bytes(recording);
	free = round->room * SHRINK_TO - db_used_bytes(round->db) + replaced;
	spare = MAX(others - share, 0) + sum_of(round->inventory.buckets, detail_bytes);
	return MAX(free, MIN(free + spare, share));
}

int shrink_for_recording(struct db *db, int64_t room, const struct recording *recording,
			 struct early_losses *losses, struct error *error)
{
	g_autoptr(GHashTable) coarsenings = id_table_create(NULL);
	struct round round = { .db = db,
			       .room = room,
			       .replaced = recordings_find_by_name(db, recording),
			       .coarsenings = coarsenings };
	int64_t bytes = recordings_estimate(recording);
	int64_t most = 0;
	int result;

	if (db_used_bytes(db) + bytes <=
	    (bytes > room * RECORDINGS_SHARE ? room * SHRINK_TO : room))
		return db_result(db, error);
	result = begin_round(&round, error);
	if (result == 0)
		most = room_for_recording(&round);
	if (result == 0 && bytes <= most) {
		result = shrink(&round, room * SHRINK_TO - bytes, STEPS_FOR_A_RECORDING, losses,
				error);
		most = room - db_used_bytes(db);
	}
	inventory_clear(&round.inventory);
	if (result < 0 || bytes <= most)
		return result;
	return error_set(error, EFBIG,
			 "it needs about %s, and --max-disk leaves it %s beside the history and "
			 "other recordings: record for less time or at a lower --rate, or "
			 "raise --max-disk",
			 units_size(bytes).text, units_size(MAX(most, 0)).text);
}

static const struct {
	const char *part;
	const char *whole;
} loss_names[EARLY_LOSS_KINDS] = {
	[LOST_RECORDINGS] = { "", "recording" },
	[LOST_STACKS] = { "stacks in ", "bucket" },
	[LOST_NARROW_BUCKETS] = { "", "narrow bucket" },
	[LOST_OFFSETS] = { "offsets in ", "bucket" },
	[LOST_MARKS] = { "", "mark" },
	[LOST_SMALL_ROWS] = { "the smaller processes and functions of ", "day" },
	[LOST_NAMES] = { "all but each user's total for ", "day" },
	[LOST_DAYS] = { "", "whole day" },
};

void early_losses_log(struct early_losses *losses)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (int kind = 0; kind < EARLY_LOSS_KINDS; kind++) {
		int64_t count = losses->counts[kind];

		if (!count)
			continue;
		g_string_append_printf(list, "%s%s%" PRId64 " %s%s", list->len ? ", " : "",
				       loss_names[kind].part, count, loss_names[kind].whole,
				       count == 1 ? "" : "s");
		losses->counts[kind] = 0;
		losses->quiet_until[kind] = clock_monotonic() + QUIET_TIME;
	}
	if (list->len)
		log_line("deleted early to stay under --max-disk: %s; raise it to keep more",
			 list->str);
}

void early_losses_log_if_due(struct early_losses *losses)
{
	for (int kind = 0; kind < EARLY_LOSS_KINDS; kind++)
		if (losses->counts[kind] && clock_monotonic() >= losses->quiet_until[kind])
			early_losses_log(losses);
}
