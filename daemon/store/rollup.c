#include "store/rollup.h"

/*
 * Children that take this part of the database are added to their parent before its span ends, so
 * that they can be trimmed. The narrowest never are, since that would rewrite a parent too often.
 */
#define EARLY_SHARE 32
/* No bucket is in the span of so early a time, so as of it every span counts as ended. */
#define IN_NO_SPAN (INT64_MIN / 2)

struct child {
	int64_t id;
	int64_t span;
	enum marked marked;
	int64_t bytes;
};

/* The parent of this span that is still open, else a new one. */
static int64_t get_parent(struct db *db, int tier, int64_t span)
{
	return db_value(db,
			"SELECT id FROM bucket WHERE parent_id IS NULL AND tier = ? AND open AND "
			"start / ? = ?",
			tier, tiers[tier].width, span)
		       ?: db_insert(
				  db,
				  "INSERT INTO bucket (tier, start, end, first_sequence, "
				  "last_sequence, finest, open) VALUES (?1, ?2, ?3, ?2, ?3, 0, 1)",
				  tier, INT64_MAX, INT64_MIN);
}

static void adopt(struct db *db, int64_t parent, int64_t child)
{
	db_value(db, "UPDATE bucket SET parent_id = ? WHERE id = ?", parent, child);
	db_value(db,
		 "UPDATE bucket SET (start, end, first_sequence, last_sequence, folded) = "
		 "(SELECT min(start), max(end), min(first_sequence), max(last_sequence), "
		 "max(folded) FROM bucket WHERE id IN (?1, ?2)) WHERE id = ?1",
		 parent, child);
	db_value(db,
		 "INSERT INTO coverage SELECT ?, event_id, covered, lost, made_up FROM coverage "
		 "WHERE bucket_id = ? ON CONFLICT (bucket_id, event_id) DO UPDATE SET "
		 "covered = covered + excluded.covered, lost = lost + excluded.lost, "
		 "made_up = made_up + excluded.made_up",
		 parent, child);
}

static int64_t add_to_parent(struct dictionary *dictionary, struct bucket_policy *policy, int tier,
			     const struct child *children, guint count)
{
	struct db *db = dictionary->db;
	AUTO(packing) *packing = packing_create(dictionary, NULL);
	int64_t parent = get_parent(db, tier, children->span);

	packing_add_bucket(packing, parent);
	for (guint i = 0; i < count; i++) {
		adopt(db, parent, children[i].id);
		packing_add_bucket(packing, children[i].id);
	}
	buckets_fill(dictionary, policy, parent, packing);
	return parent;
}

/* A parent ends at a mark, to keep ranges of marks exact, but only so often in one span. */
static bool ends_parent(struct db *db, int tier, const struct child *child)
{
	return child->marked &&
	       db_value(db,
			"SELECT count(*) FROM bucket WHERE tier = ? AND marked = ? AND start / ? = "
			"?",
			tier, child->marked, tiers[tier].width,
			child->span) < (child->marked == MARKED_BY_USER ? tiers[tier].users_marks
									: tiers[tier].shared_marks);
}

/* `children` are all of one span. */
static void roll_span(struct dictionary *dictionary, struct bucket_policy *policy, int tier,
		      const struct child *children, guint count)
{
	for (guint first = 0, last = 0; last < count; last++) {
		bool ends = ends_parent(dictionary->db, tier, &children[last]);
		int64_t parent;

		if (!ends && last + 1 < count)
			continue;
		parent =
			add_to_parent(dictionary, policy, tier, children + first, last + 1 - first);
		if (ends)
			db_value(dictionary->db,
				 "UPDATE bucket SET open = 0, marked = ? WHERE id = ?",
				 children[last].marked, parent);
		first = last + 1;
	}
}

static GArray *list_children(struct db *db, int tier, int child_tier)
{
	GArray *children = g_array_new(FALSE, FALSE, sizeof(struct child));
	sqlite3_stmt *row = db_query(db,
				     "SELECT id, start / ?, marked, bytes FROM bucket WHERE "
				     "parent_id IS NULL AND tier = ? AND NOT open ORDER BY 2, 1",
				     tiers[tier].width, child_tier);

	while (db_next(db, row))
		g_array_append_vals(children,
				    &(struct child){ db_int(row, 0), db_int(row, 1), db_int(row, 2),
						     db_int(row, 3) },
				    1);
	return children;
}

bool rollup_run(struct dictionary *dictionary, struct bucket_policy *policy, int tier, int64_t now)
{
	struct db *db = dictionary->db;
	g_autoptr(GArray) list = list_children(db, tier, tier - 1);
	const struct child *children = (const void *)list->data;
	int64_t current = now / tiers[tier].width;

	for (guint first = 0, end = 0; first < list->len; first = end) {
		int64_t bytes = 0;

		while (end < list->len && children[end].span == children[first].span)
			bytes += children[end++].bytes;
		if (children[first].span != current ||
		    (tier > 1 && bytes > policy->room / EARLY_SHARE))
			roll_span(dictionary, policy, tier, children + first, end - first);
	}
	db_value(db,
		 "UPDATE bucket SET open = 0 WHERE parent_id IS NULL AND tier = ? AND open AND "
		 "start / ? != ?",
		 tier, tiers[tier].width, current);
	return !db->failure && sqlite3_changes(db->handle);
}

static bool join_one_day(struct dictionary *dictionary, struct bucket_policy *policy)
{
	const int tier = TIER_COUNT - 1;
	struct db *db = dictionary->db;
	g_autoptr(GArray) list = list_children(db, tier, tier);
	const struct child *days = (const void *)list->data;

	for (guint first = 0, end = 0; first < list->len; first = end) {
		int64_t parent;

		while (end < list->len && days[end].span == days[first].span)
			end++;
		if (end - first == 1)
			continue;
		parent = add_to_parent(dictionary, policy, tier, days + first, end - first);
		db_value(db, "UPDATE bucket SET open = 0 WHERE id = ?", parent);
		buckets_delete_children(db, parent);
		return true;
	}
	return false;
}

bool rollup_early(struct dictionary *dictionary, struct bucket_policy *policy)
{
	bool has_rolled = false;

	db_value(dictionary->db,
		 "UPDATE bucket SET marked = 0 WHERE marked NOT IN (0, ?) AND parent_id IS NULL",
		 MARKED_AS_SEALED);
	for (int tier = 1; tier < TIER_COUNT; tier++)
		has_rolled |= rollup_run(dictionary, policy, tier, IN_NO_SPAN);
	return has_rolled || join_one_day(dictionary, policy);
}

void rollup_seal(struct dictionary *dictionary, struct bucket_policy *policy, int tier)
{
	rollup_run(dictionary, policy, tier, IN_NO_SPAN);
	if (tier == SHIPPED_TIER)
		db_value(dictionary->db,
			 "UPDATE bucket SET marked = ? "
			 "WHERE id = (SELECT max(id) FROM bucket WHERE tier = ?)",
			 MARKED_AS_SEALED, tier);
}

int64_t rollup_count_seals(struct db *db, int64_t now)
{
	return db_value(db,
			"SELECT count(*) FROM bucket WHERE marked = ?1 AND start / ?2 = ?3 / ?2",
			MARKED_AS_SEALED, tiers[SHIPPED_TIER].width, now);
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
