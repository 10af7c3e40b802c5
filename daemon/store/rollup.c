#include "store/rollup.h"

#include "store/buckets.h"
#include "store/fold.h"

/* Beyond this, what has been gathered is folded loosely before more is read. */
#define MAX_GATHERED 200000

static void copy_cells(struct dictionary *dictionary, int64_t parent, int tier)
{
	struct db *db = dictionary->db;
	g_autoptr(GArray) children = db_column(
		db, db_query(db, "SELECT id FROM bucket WHERE parent_id = ?", "i", parent));
	g_autoptr(GArray) cells = cells_create();
	int64_t end = db_value(db, "SELECT end FROM bucket WHERE id = ?", "i", parent);

	for (guint i = 0; i < children->len; i++) {
		buckets_load(db, g_array_index(children, int64_t, i), cells);
		if (cells->len > MAX_GATHERED) {
			cells_merge(cells);
			if (fold_to_caps(dictionary, cells, &tiers[0], end))
				db_value(db, "UPDATE bucket SET folded = 1 WHERE id = ?", "i",
					 parent);
		}
	}
	buckets_fill(dictionary, parent, tier, cells);
}

static void make_parent(struct dictionary *dictionary, int64_t tier, int64_t span)
{
	struct db *db = dictionary->db;
	int64_t width = tiers[tier].width;
	int64_t parent = db_insert(
		db,
		"INSERT INTO bucket (tier, start, end, first_sequence, last_sequence, finest, "
		"folded) "
		"SELECT ?1, min(start), max(end), min(first_sequence), max(last_sequence), 0, "
		"max(folded) "
		"FROM bucket WHERE parent_id IS NULL AND tier = ?1 - 1 AND start / ?2 = ?3",
		"iii", tier, width, span);

	db_value(db,
		 "UPDATE bucket SET parent_id = ?4 WHERE parent_id IS NULL AND tier = ?1 - 1 AND "
		 "start / ?2 = ?3",
		 "iiii", tier, width, span, parent);
	db_value(db,
		 "INSERT INTO coverage SELECT ?1, event_id, sum(covered), sum(lost) "
		 "FROM bucket JOIN coverage ON bucket_id = id WHERE parent_id = ?1 GROUP BY "
		 "event_id",
		 "i", parent);
	copy_cells(dictionary, parent, tier);
}

int rollup_run(struct dictionary *dictionary, int64_t now)
{
	struct db *db = dictionary->db;
	int highest = 0;

	for (int64_t tier = 1; tier < TIER_COUNT; tier++) {
		g_autoptr(GArray) spans =
			db_column(db, db_query(db,
					       "SELECT DISTINCT start / ?2 FROM bucket "
					       "WHERE parent_id IS NULL AND tier = ?1 - 1 AND "
					       "start / ?2 != ?3 / ?2 ORDER BY 1",
					       "iii", tier, tiers[tier].width, now));

		for (guint i = 0; i < spans->len; i++) {
			make_parent(dictionary, tier, g_array_index(spans, int64_t, i));
			highest = tier;
		}
	}
	return highest;
}
