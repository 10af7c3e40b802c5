#include "store/shrink.h"

#include <errno.h>

#include "common/containers.h"
#include "common/units.h"
#include "store/buckets.h"
#include "store/recordings.h"
#include "store/rollup.h"
#include "store/sweep.h"
#include "store/tiers.h"

/* Parts of the room. Shrinking goes further than it must, since each round reads the whole file. */
#define SHRINK_TO 0.9
/* Above SHRINK_TO, or a burst of detail would cost totals that still had room. */
#define TOTALS_SHARE 0.95
#define RECORDINGS_SHARE 0.25
#define MARKS_SHARE 0.0625
/* A bucket that takes more than this gives way before its elders. */
#define OUTSIZE 0.0625
/* One for each tier. Stacks that are still there after so many are common to many buckets. */
#define OUTSIZE_ROUNDS TIER_COUNT

#define VACUUM_STEP "256"

/* A round is one sweep, and then as many steps as should free enough. */
struct round {
	struct db *db;
	int64_t room;
	unsigned int number;
	int64_t replaced; /* the recording that a new one will replace, or 0 */
	struct holders holders;
	GHashTable *grains; /* by bucket, the enum grain that it is known to have come down to */
	int64_t released; /* bytes of names and stacks that the next sweep will delete */
	bool is_stale; /* `holders` no longer describes the database */
	int64_t lost[EARLY_LOSS_KINDS]; /* by the step under way */
};

/* Gives up one thing, within a transaction. False if it has nothing to give. */
typedef bool step(struct round *round);

static int64_t all_bytes(const struct holder *holder)
{
	return holder->own_bytes + holder->stack_bytes + holder->name_bytes;
}

static void release(struct round *round, GArray *holders, guint index)
{
	round->released += HOLDER(holders, index)->stack_bytes + HOLDER(holders, index)->name_bytes;
	g_array_remove_index(holders, index);
}

static int64_t recordings_bytes(const struct round *round)
{
	int64_t bytes = 0;

	for (guint i = 0; i < round->holders.recordings->len; i++)
		bytes += all_bytes(HOLDER(round->holders.recordings, i));
	return bytes;
}

/* The oldest of whoever has most. */
static bool delete_recording(struct round *round)
{
	g_autoptr(GHashTable) by_owner = id_table_create(NULL);
	GArray *recordings = round->holders.recordings;
	int64_t most = -1, greediest = 0;

	for (guint i = 0; i < recordings->len; i++) {
		int64_t owner = HOLDER(recordings, i)->owner;
		int64_t bytes = (intptr_t)g_hash_table_lookup(by_owner, ID_KEY(owner)) +
				all_bytes(HOLDER(recordings, i));

		g_hash_table_insert(by_owner, ID_KEY(owner), ID_KEY(bytes));
		greediest = bytes > most ? owner : greediest;
		most = MAX(most, bytes);
	}
	for (guint i = recordings->len; i--;) {
		if (HOLDER(recordings, i)->owner != greediest)
			continue;
		recordings_delete(round->db, HOLDER(recordings, i)->id);
		release(round, recordings, i);
		round->lost[LOST_RECORDINGS]++;
		return true;
	}
	return false;
}

static bool find_replaced(const struct round *round, guint *index)
{
	for (*index = 0; *index < round->holders.recordings->len; ++*index)
		if (HOLDER(round->holders.recordings, *index)->id == round->replaced)
			return true;
	return false;
}

static bool delete_replaced_recording(struct round *round)
{
	guint index;

	if (!find_replaced(round, &index))
		return false;
	recordings_delete(round->db, round->replaced);
	release(round, round->holders.recordings, index);
	return true;
}

static bool delete_recording_over_share(struct round *round)
{
	return recordings_bytes(round) > round->room * RECORDINGS_SHARE && delete_recording(round);
}

static enum grain grain_of(const struct round *round, const struct holder *bucket)
{
	return (intptr_t)g_hash_table_lookup(round->grains, ID_KEY(bucket->id));
}

static bool coarsen(struct round *round, struct holder *bucket, enum grain grain)
{
	static const enum early_loss losses[] = { [GRAIN_NO_STACKS] = LOST_STACKS,
						  [GRAIN_NO_OFFSETS] = LOST_OFFSETS,
						  [GRAIN_LARGEST] = LOST_SMALL_ROWS,
						  [GRAIN_USERS] = LOST_NAMES };
	int64_t names_kept = bucket->name_bytes;
	struct dictionary dictionary;
	bool changed;

	dictionary_init(&dictionary, round->db);
	changed = buckets_coarsen(&dictionary, bucket->id, grain);
	dictionary_clear(&dictionary);
	if (changed && grain >= GRAIN_LARGEST) {
		int64_t bytes = db_value(round->db, "SELECT bytes FROM bucket WHERE id = ?", "i",
					 bucket->id);

		names_kept *= MIN((double)bytes / MAX(bucket->own_bytes, 1), 1);
		bucket->own_bytes = bytes;
	}
	round->lost[losses[grain]] += changed;
	round->released += bucket->stack_bytes + bucket->name_bytes - names_kept;
	bucket->name_bytes = names_kept;
	bucket->stack_bytes = 0;
	bucket->has_stacks = false;
	if (grain >= GRAIN_NO_OFFSETS)
		bucket->offset_bytes = 0;
	g_hash_table_insert(round->grains, ID_KEY(bucket->id), ID_KEY(grain));
	return true;
}

static bool fold_outsize_stacks(struct round *round)
{
	if (round->number > OUTSIZE_ROUNDS)
		return false;
	for (guint i = round->holders.buckets->len; i--;) {
		struct holder *bucket = HOLDER(round->holders.buckets, i);

		if (bucket->stack_bytes > round->room * OUTSIZE)
			return coarsen(round, bucket, GRAIN_NO_STACKS);
	}
	return false;
}

static void delete_children(struct round *round, int64_t parent)
{
	g_autoptr(GHashTable) family = id_table_create(NULL);
	GArray *buckets = round->holders.buckets;

	buckets_delete_children(round->db, parent);
	g_hash_table_add(family, ID_KEY(parent));
	/* A parent is listed before its children. */
	for (guint i = 0; i < buckets->len;) {
		if (!g_hash_table_contains(family, ID_KEY(HOLDER(buckets, i)->parent))) {
			i++;
			continue;
		}
		g_hash_table_add(family, ID_KEY(HOLDER(buckets, i)->id));
		release(round, buckets, i);
		round->lost[LOST_NARROW_BUCKETS]++;
	}
}

/* What can go with no loss to the totals. Not 0 if anything can. */
static int64_t detail_bytes(const struct holder *bucket)
{
	if (bucket->parent)
		return all_bytes(bucket) + 1;
	return bucket->stack_bytes + bucket->has_stacks + bucket->offset_bytes;
}

static int64_t tier_with_most_detail(const GArray *buckets)
{
	int64_t most = 0, chosen = -1, bytes = 0;

	for (guint i = 0; i < buckets->len; i++) {
		const struct holder *bucket = HOLDER(buckets, i);

		bytes = i && bucket[-1].tier == bucket->tier ? bytes : 0;
		bytes += detail_bytes(bucket);
		chosen = bytes > most ? bucket->tier : chosen;
		most = MAX(most, bytes);
	}
	return chosen;
}

static bool thin_fullest_tier(struct round *round)
{
	GArray *buckets = round->holders.buckets;
	int64_t tier = tier_with_most_detail(buckets);
	struct holder *with_stacks = NULL, *with_offsets = NULL;

	for (guint i = buckets->len; i--;) {
		struct holder *bucket = HOLDER(buckets, i);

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
		return coarsen(round, with_stacks, GRAIN_NO_STACKS);
	return with_offsets && coarsen(round, with_offsets, GRAIN_NO_OFFSETS);
}

/* The older half of whoever has most. A name is in the table and in an index. */
static bool delete_marks_over_share(struct round *round)
{
	struct db *db = round->db;

	if (db_value(db, "SELECT sum(2 * length(name) + ?) FROM mark", "i", db_row_bytes(0)) <=
	    round->room * MARKS_SHARE)
		return false;
	db_value(db,
		 "WITH most AS (SELECT owner, count(*) AS marks FROM mark GROUP BY 1 ORDER BY 2 "
		 "DESC LIMIT 1) DELETE FROM mark WHERE id IN (SELECT id FROM mark JOIN most "
		 "USING (owner) ORDER BY id LIMIT (SELECT (marks + 1) / 2 FROM most))",
		 "");
	round->lost[LOST_MARKS] += sqlite3_changes(db->handle);
	return true;
}

/* Leaves one bucket for each day, once the narrow ones that this copies have been deleted. */
static bool gather_days(struct round *round)
{
	struct dictionary dictionary;

	dictionary_init(&dictionary, round->db);
	round->is_stale = rollup_early(&dictionary);
	dictionary_clear(&dictionary);
	return round->is_stale;
}

/* An outsize day first, and else the oldest of those that have lost least. */
static bool fold_day(struct round *round)
{
	struct holder *chosen = NULL;

	for (guint i = round->holders.buckets->len; i--;) {
		struct holder *day = HOLDER(round->holders.buckets, i);

		if (grain_of(round, day) == GRAIN_USERS)
			continue;
		if (all_bytes(day) > round->room * OUTSIZE) {
			chosen = day;
			break;
		}
		if (!chosen || (grain_of(round, chosen) == GRAIN_LARGEST &&
				grain_of(round, day) < GRAIN_LARGEST))
			chosen = day;
	}
	return chosen && coarsen(round, chosen, MAX(grain_of(round, chosen) + 1, GRAIN_LARGEST));
}

static bool delete_oldest_day(struct round *round)
{
	GArray *days = round->holders.buckets;

	/* What is folded away must be swept first, since that may be enough. */
	round->is_stale = round->released > 0;
	if (round->is_stale || days->len < 2)
		return round->is_stale;
	buckets_delete(round->db, HOLDER(days, days->len - 1)->id);
	release(round, days, days->len - 1);
	round->lost[LOST_DAYS]++;
	return true;
}

/* In the order in which things give way. A step is taken only if none before it can be. */
static step *const steps[] = {
	delete_replaced_recording,
	delete_recording_over_share,
	fold_outsize_stacks,
	thin_fullest_tier,
#define STEPS_FOR_A_RECORDING 4
	delete_recording,
	delete_marks_over_share,
	gather_days,
#define STEPS_FOR_DETAIL 7
	fold_day,
	delete_oldest_day,
};

static int begin_round(struct round *round, struct error *error)
{
	holders_clear(&round->holders);
	round->number++;
	round->released = 0;
	round->is_stale = false;
	db_begin(round->db);
	round->holders = sweep_run(round->db, INT64_MAX);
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

/* Goes on from a sweep, and ends with one if anything has changed. */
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
static void give_pages_back(struct db *db, int64_t bytes)
{
	int64_t pages = db_value(db, "PRAGMA page_count", "");

	while (pages * DB_PAGE_BYTES > bytes) {
		int64_t before = pages;

		db_script(db, "PRAGMA incremental_vacuum(" VACUUM_STEP ")");
		db_value(db, "PRAGMA wal_checkpoint", "");
		pages = db_value(db, "PRAGMA page_count", "");
		if (pages >= before)
			break;
	}
}

static int64_t buckets_detail_bytes(const struct round *round)
{
	int64_t bytes = 0;

	for (guint i = 0; i < round->holders.buckets->len; i++)
		bytes += detail_bytes(HOLDER(round->holders.buckets, i));
	return bytes;
}

int shrink_to_fit(struct db *db, int64_t room, struct early_losses *losses, struct error *error)
{
	g_autoptr(GHashTable) grains = id_table_create(NULL);
	struct round round = { .db = db, .room = room, .grains = grains };
	int result = 0;

	if (db_used_bytes(db) > room) {
		result = begin_round(&round, error)
				 ?: shrink(&round, room * SHRINK_TO, STEPS_FOR_DETAIL, losses,
					   error);
		if (result == 0 && db_used_bytes(db) > room * TOTALS_SHARE)
			result = shrink(&round, room * SHRINK_TO, G_N_ELEMENTS(steps), losses,
					error);
		holders_clear(&round.holders);
	}
	give_pages_back(db, room);
	return result ?: db_result(db, error);
}

/* The free room, or else as much of the recordings' share as detail can make. */
static int64_t room_for_recording(const struct round *round)
{
	guint index;
	int64_t replaced = find_replaced(round, &index)
				   ? all_bytes(HOLDER(round->holders.recordings, index))
				   : 0;
	int64_t free = round->room * SHRINK_TO - db_used_bytes(round->db) + replaced;
	int64_t share = round->room * RECORDINGS_SHARE;
	int64_t spare =
		MAX(recordings_bytes(round) - replaced - share, 0) + buckets_detail_bytes(round);

	return MAX(free, MIN(free + spare, share));
}

int shrink_for_recording(struct db *db, int64_t room, const struct recording *recording,
			 struct early_losses *losses, struct error *error)
{
	g_autoptr(GHashTable) grains = id_table_create(NULL);
	struct round round = { .db = db,
			       .room = room,
			       .replaced = recordings_find_namesake(db, recording),
			       .grains = grains };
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
	holders_clear(&round.holders);
	if (result < 0 || bytes <= most)
		return result;
	return error_set(error, EFBIG,
			 "it needs about %s, and --max-disk leaves it %s beside the history and "
			 "other recordings: record "
			 "for less time or at a lower --rate, or raise --max-disk",
			 units_size(bytes).text, units_size(MAX(most, 0)).text);
}
