#include "store/rollup.h"

#include "store/buckets.h"
#include "store/tiers.h"

/* Past this many cells, those read so far are folded to the first tier's caps to save memory. */
#define MAX_GATHERED 200000

static void copy_cells(struct dictionary *dictionary, int64_t parent, int tier)
{
	struct db *db = dictionary->db;
	g_autoptr(GArray) children =
		db_column(db, "SELECT id FROM bucket WHERE parent_id = ?", parent);
	g_autoptr(GArray) cells = cells_create();
	int64_t end = db_value(db, "SELECT end FROM bucket WHERE id = ?", parent);

	for (guint i = 0; i < children->len; i++) {
		buckets_load(db, g_array_index(children, int64_t, i), cells);
		if (cells->len > MAX_GATHERED) {
			cells_merge(cells);
			if (buckets_fold_to_caps(dictionary, cells, &tiers[0], end))
				db_value(db, "UPDATE bucket SET folded = 1 WHERE id = ?", parent);
		}
	}
	buckets_fill(dictionary, parent, tier, cells);
}

/* Makes a parent for the parentless buckets of `child_tier` in the span of `last`, up to `last`. */
static int64_t make_parent(struct dictionary *dictionary, int64_t tier, int64_t child_tier,
			   int64_t last)
{
	struct db *db = dictionary->db;
	int64_t span =
		db_value(db, "SELECT start / ? FROM bucket WHERE id = ?", tiers[tier].width, last);
	int64_t parent = db_insert(db,
				   "INSERT INTO bucket (tier, start, end, first_sequence, "
				   "last_sequence, finest, marked) "
				   "SELECT ?, 0, 0, 0, 0, 0, marked FROM bucket WHERE id = ?",
				   tier, last);

	db_value(db,
		 "UPDATE bucket SET parent_id = ? WHERE parent_id IS NULL AND tier = ? AND "
		 "start / ? = ? AND id <= ?",
		 parent, child_tier, tiers[tier].width, span, last);
	db_value(db,
		 "UPDATE bucket SET (start, end, first_sequence, last_sequence, folded) = "
		 "(SELECT min(start), max(end), min(first_sequence), max(last_sequence), "
		 "max(folded) FROM bucket WHERE parent_id = ?1) WHERE id = ?1",
		 parent);
	db_value(db,
		 "INSERT INTO coverage SELECT ?1, event_id, sum(covered), sum(lost), sum(made_up) "
		 "FROM bucket JOIN coverage ON bucket_id = id WHERE parent_id = ?1 "
		 "GROUP BY event_id",
		 parent);
	copy_cells(dictionary, parent, tier);
	return parent;
}

int rollup_run(struct dictionary *dictionary, int64_t now)
{
	struct db *db = dictionary->db;
	int highest = 0;

	for (int64_t tier = 1; tier < TIER_COUNT; tier++) {
		int64_t width = tiers[tier].width;
		/* A parent ends with its span, or at a mark, to keep ranges of marks exact. */
		g_autoptr(GArray) ends = db_column(
			db,
			"WITH due AS (SELECT id, start / ?2 AS span, marked FROM bucket "
			"WHERE parent_id IS NULL AND tier = ?1 - 1 AND start / ?2 != ?3 / ?2) "
			"SELECT max(id) FROM due GROUP BY span UNION SELECT id FROM due "
			"WHERE marked AND ?4 ORDER BY 1",
			tier, width, now, tier < TIER_COUNT - 1);

		for (guint i = 0; i < ends->len; i++) {
			make_parent(dictionary, tier, tier - 1, g_array_index(ends, int64_t, i));
			highest = tier;
		}
	}
	return highest;
}

bool rollup_early(struct dictionary *dictionary)
{
	const int64_t tier = TIER_COUNT - 1;
	struct db *db = dictionary->db;
	int64_t last;

	db_value(db, "UPDATE bucket SET marked = 0 WHERE marked AND parent_id IS NULL");
	/* No bucket is in the span of so early a time, so every span counts as ended. */
	if (rollup_run(dictionary, INT64_MIN / 2))
		return true;
	last = db_value(db,
			"SELECT max(id) FROM bucket WHERE tier = ? GROUP BY start / ? "
			"HAVING count(*) > 1",
			tier, tiers[tier].width);
	if (last)
		buckets_delete_children(db, make_parent(dictionary, tier, tier, last));
	return last;
}

void rollup_expire(struct db *db)
{
	const int last = TIER_COUNT - 1;

	for (int tier = 0; tier <= last; tier++) {
		int above = MIN(tier + 1, last);
		/* That tier's buckets outside the `kept` spans that were written to most recently.
		 */
		g_autoptr(GArray) old =
			db_column(db,
				  "SELECT id FROM bucket WHERE tier = ?1 AND NOT (finest AND ?4) "
				  "AND start / ?2 NOT IN "
				  "(SELECT start / ?2 FROM bucket WHERE tier = ?1 GROUP BY 1 "
				  "ORDER BY max(id) DESC LIMIT ?3)",
				  above, tiers[above].width, tiers[tier].kept, tier < last);

		for (guint i = 0; i < old->len; i++) {
			buckets_delete_children(db, g_array_index(old, int64_t, i));
			if (tier == last)
				buckets_delete(db, g_array_index(old, int64_t, i));
		}
	}
}
