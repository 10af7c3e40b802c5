#include "store/shrink.h"

#include <glib.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "store/quotas.h"
#include "store/recordings.h"
#include "store/rollup.h"
#include "store/sweep.h"

/* Fractions of the room. Shrinking frees more than it must, so that it is seldom needed. */
#define SHRINK_TO 0.96
#define SHARED_OUT 0.94
#define MARKS_SHARE 0.0625
/* A sweep reads every name, so it waits until this much has been added. */
#define UNSWEPT_SHARE (1.0 / 64)
/* Recordings and marks go before buckets are cut to less than this part of their quotas. */
#define MEAGRE 0.125
#define VACUUM_STEP "256"
#define QUIET_TIME (3600 * NS_PER_S)

struct shrinking {
	struct db *db;
	struct bucket_policy *policy;
	struct dictionary *dictionary; /* since the last sweep */
	GArray *claims; /* NULL once they no longer describe the database */
	double level; /* the part of its quota that each bucket can have */
	int64_t released; /* bytes of names that the next sweep should delete */
	bool has_deleted; /* since the last sweep */
	int64_t lost[EARLY_LOSS_KINDS]; /* by the step under way */
};

/* Deletes or folds one thing, within a transaction. False if it finds nothing to do. */
typedef bool step(struct shrinking *shrinking);

static void forget_claims(struct shrinking *shrinking)
{
	g_clear_pointer(&shrinking->claims, g_array_unref);
}

static void share_out(struct shrinking *shrinking)
{
	int64_t room = shrinking->policy->room;

	shrinking->claims = quotas_list(shrinking->db, room);
	shrinking->level = quotas_level(shrinking->claims, room,
					db_used_bytes(shrinking->db) - shrinking->released -
						room * SHARED_OUT);
}

static bool sweep(struct shrinking *shrinking)
{
	sweep_run(shrinking->db, shrinking->policy->room);
	dictionary_destroy(shrinking->dictionary);
	shrinking->dictionary = dictionary_create(shrinking->db);
	shrinking->policy->unswept_bytes = shrinking->released = 0;
	shrinking->has_deleted = false;
	forget_claims(shrinking);
	return true;
}

static bool is_enough(struct shrinking *shrinking, int64_t released)
{
	return db_used_bytes(shrinking->db) - released <= shrinking->policy->room * SHRINK_TO;
}

static bool sweep_if_due(struct shrinking *shrinking)
{
	return (shrinking->policy->unswept_bytes > shrinking->policy->room * UNSWEPT_SHARE ||
		(shrinking->released && is_enough(shrinking, shrinking->released))) &&
	       sweep(shrinking);
}

static bool sweep_if_anything_went(struct shrinking *shrinking)
{
	return shrinking->has_deleted && sweep(shrinking);
}

/* Most names have many users, and outlast any one. But a flood of new ones goes with its buckets.
 */
static void release_names(struct shrinking *shrinking, const struct claim *claim, double part)
{
	shrinking->released += claim->name_bytes > claim->bytes ? claim->name_bytes * part : 0;
	shrinking->has_deleted = true;
}

static void delete_family(struct shrinking *shrinking, int64_t parent)
{
	g_autoptr(GHashTable) family = id_table_create(NULL);

	buckets_delete_children(shrinking->db, parent);
	g_hash_table_add(family, ID_KEY(parent));
	STRUCTS_FOR_EACH(struct claim, claim, i, shrinking->claims) {
		if (claim->is_deleted || !g_hash_table_contains(family, ID_KEY(claim->parent)))
			continue;
		g_hash_table_add(family, ID_KEY(claim->id));
		claim->is_deleted = claim->is_settled = true;
		release_names(shrinking, claim, 1);
		shrinking->lost[LOST_NARROW_BUCKETS]++;
	}
}

static void trim(struct shrinking *shrinking, struct claim *claim, int64_t bytes)
{
	int64_t left = buckets_trim(shrinking->dictionary, shrinking->policy, claim->id, bytes,
				    claim->keeps_rows);
	double kept = MIN((double)left / MAX(claim->bytes, 1), 1);

	release_names(shrinking, claim, 1 - kept);
	db_value(shrinking->db, "UPDATE bucket SET name_bytes = ? WHERE id = ?",
		 (int64_t)(claim->name_bytes * kept), claim->id);
	claim->is_settled = true;
	shrinking->lost[LOST_DETAIL]++;
}

static bool cut_to(struct shrinking *shrinking, double level)
{
	struct claim *claim = quotas_most_exceeded(shrinking->claims, level);

	if (!claim)
		return false;
	if (!quotas_keep_family(shrinking->claims, claim, level))
		delete_family(shrinking, claim->parent);
	else if (claim->parent && claim->keeps_rows && claim->folding >= FOLDING_ALL_BUT_ROWS)
		claim->is_settled = true;
	else
		trim(shrinking, claim, quota_own_bytes(claim, level));
	return true;
}

/* Sizes are rough, so the level that they gave may have to fall further. */
static bool cut_down_to(struct shrinking *shrinking, double least)
{
	if (!shrinking->claims)
		share_out(shrinking);
	while (!cut_to(shrinking, MAX(shrinking->level, least))) {
		if (shrinking->level <= least)
			return false;
		shrinking->level = shrinking->level > MEAGRE / 64 ? shrinking->level * 0.8 : 0;
		g_array_unref(shrinking->claims);
		shrinking->claims = quotas_list(shrinking->db, shrinking->policy->room);
	}
	return true;
}

static bool cut_fairly(struct shrinking *shrinking)
{
	return cut_down_to(shrinking, MEAGRE);
}

static bool cut_to_totals(struct shrinking *shrinking)
{
	return cut_down_to(shrinking, 0);
}

static bool note_recording_lost(struct shrinking *shrinking, bool was_deleted)
{
	shrinking->lost[LOST_RECORDINGS] += was_deleted;
	shrinking->has_deleted |= was_deleted;
	return was_deleted;
}

static bool delete_recording_over_share(struct shrinking *shrinking)
{
	return note_recording_lost(
		shrinking, recordings_delete_excess(shrinking->db, shrinking->policy->room));
}

static bool delete_recording(struct shrinking *shrinking)
{
	return note_recording_lost(shrinking, recordings_delete_excess(shrinking->db, 0));
}

/* The older half of the marks of the user who has most. A name is in the table and an index. */
static bool delete_marks_over_share(struct shrinking *shrinking)
{
	struct db *db = shrinking->db;

	if (db_value(db, "SELECT sum(2 * length(name) + ?) FROM mark", db_row_bytes(0)) <=
	    shrinking->policy->room * MARKS_SHARE)
		return false;
	db_value(db,
		 "WITH most AS (SELECT owner, count(*) AS marks FROM mark GROUP BY 1 ORDER BY 2 "
		 "DESC LIMIT 1) DELETE FROM mark WHERE id IN (SELECT id FROM mark JOIN most "
		 "USING (owner) ORDER BY id LIMIT (SELECT (marks + 1) / 2 FROM most))");
	shrinking->lost[LOST_MARKS] += sqlite3_changes(db->handle);
	return true;
}

/* Leaves one bucket for each day, once the narrow ones that this adds up have been deleted. */
static bool roll_up_days(struct shrinking *shrinking)
{
	if (!rollup_early(shrinking->dictionary, shrinking->policy))
		return false;
	forget_claims(shrinking);
	return true;
}

/* The oldest of those whose rows have been spared. */
static bool fold_day(struct shrinking *shrinking)
{
	for (guint i = shrinking->claims->len; i--;) {
		struct claim *claim = &g_array_index(shrinking->claims, struct claim, i);

		if (claim->is_deleted || !claim->keeps_rows || claim->folding == FOLDING_MOST)
			continue;
		claim->keeps_rows = false;
		trim(shrinking, claim, 0);
		return true;
	}
	return false;
}

static bool delete_oldest_day(struct shrinking *shrinking)
{
	struct db *db = shrinking->db;

	if (db_value(db, "SELECT count(*) FROM bucket") < 2)
		return false;
	buckets_delete(db, db_value(db, "SELECT id FROM bucket ORDER BY first_sequence"));
	forget_claims(shrinking);
	shrinking->has_deleted = true;
	shrinking->lost[LOST_DAYS]++;
	return true;
}

/* In order of preference. A step is taken only if none before it can be. */
static step *const steps[] = {
	sweep_if_due,
	delete_recording_over_share,
	delete_marks_over_share,
	cut_fairly,
	sweep_if_anything_went,
	delete_recording,
	cut_to_totals,
	roll_up_days,
	fold_day,
	delete_oldest_day,
};

/* Returns 1 if a step could be taken. */
static int take_step(struct shrinking *shrinking, struct early_losses *losses, struct error *error)
{
	bool taken = false;
	int result;

	memset(shrinking->lost, 0, sizeof(shrinking->lost));
	db_begin(shrinking->db);
	for (size_t i = 0; i < G_N_ELEMENTS(steps) && !taken; i++)
		taken = steps[i](shrinking);
	result = db_commit(shrinking->db, error);
	for (int kind = 0; result == 0 && kind < EARLY_LOSS_KINDS; kind++)
		losses->counts[kind] += shrinking->lost[kind];
	return result ?: taken;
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

int shrink_to_fit(struct db *db, struct bucket_policy *policy, struct early_losses *losses,
		  struct error *error)
{
	int result = 0;

	if (db_value(db, "PRAGMA page_count") * DB_PAGE_BYTES <= policy->room)
		return db_result(db, error);
	if (db_used_bytes(db) > policy->room) {
		struct shrinking shrinking = { .db = db,
					       .policy = policy,
					       .dictionary = dictionary_create(db) };

		do
			result = take_step(&shrinking, losses, error);
		while (result > 0 && !is_enough(&shrinking, 0));
		forget_claims(&shrinking);
		dictionary_destroy(shrinking.dictionary);
	}
	vacuum_to(db, policy->room);
	return MIN(result, 0) ?: db_result(db, error);
}

static const struct {
	const char *part;
	const char *whole;
} loss_names[EARLY_LOSS_KINDS] = {
	[LOST_RECORDINGS] = { "", "recording" },
	[LOST_DETAIL] = { "the rarest detail of ", "bucket" },
	[LOST_NARROW_BUCKETS] = { "", "narrow bucket" },
	[LOST_MARKS] = { "", "mark" },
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
