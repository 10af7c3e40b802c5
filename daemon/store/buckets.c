#include "store/buckets.h"

#include <math.h>

#include "store/histogram.h"

/* The part of a folded bucket's bytes that its histogram is given, and that it may go on having. */
#define HISTOGRAM_PARTS 6
#define MOST_FOLDED_ROWS 2000
#define KEPT_HISTOGRAM_PARTS 3
#define LEAST_HISTOGRAM_ROWS 16
/* A narrow bucket gets a part of its span's room, but no less than for a second. */
#define SHORTEST_BUCKET NS_PER_S
#define USUAL_BUCKET (10 * NS_PER_S)
#define LARGE_BYTES (1 << 20)
/* Its row in `bucket`, and those in `coverage`. */
#define OWN_BYTES 120

struct bucket {
	int64_t id;
	int64_t parent;
	int tier;
	int64_t length;
	int64_t end;
	int level;
	bool is_abridged;
	int64_t bytes;
};

static struct bucket read_bucket(struct db *db, int64_t id)
{
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT parent_id, tier, end - start, end, folding, abridged, bytes "
			 "FROM bucket WHERE id = ?",
			 id);
	struct bucket bucket = { .id = id };

	while (db_next(db, row))
		bucket = (struct bucket){ id,
					  db_int(row, 0),
					  CLAMP(db_int(row, 1), 0, TIER_COUNT - 1),
					  db_int(row, 2),
					  db_int(row, 3),
					  CLAMP(db_int(row, 4), 0, FOLDING_MOST),
					  db_int(row, 5),
					  db_int(row, 6) };
	return bucket;
}

/* Returns roughly how many bytes that took. */
static int64_t write_detail(struct db *db, const struct bucket *bucket,
			    const struct packed_bucket *packed)
{
	int64_t bytes = packed->bytes + usage_write(db, bucket->id, packed->usage);

	STRUCTS_FOR_EACH(const struct packed_process, row, i, packed->processes)
		db_value(db, "INSERT INTO detail VALUES (NULL, ?, ?, ?, ?)", bucket->id,
			 row->process, row->samples, row->cells);
	STRUCTS_FOR_EACH(const int64_t, process, i, packed->folded_processes)
		db_value(db,
			 "UPDATE process SET folded_at = ?1 WHERE id = ?2 AND pid AND folded_at < "
			 "?1",
			 bucket->end, *process);
	return bytes;
}

static void delete_detail(struct db *db, int64_t bucket)
{
	db_value(db, "DELETE FROM detail WHERE bucket_id = ?", bucket);
	usage_delete(db, bucket);
}

/* Up to a third of an abridged histogram's rows name a function in a process. */
static bool are_cells_fuller(const struct packed_bucket *packed, const GArray *rows)
{
	return rows == packed->rows || packed->rows->len > rows->len / 3;
}

/* `rows` are those that its histogram has by now. Returns the bytes that the bucket takes. */
static int64_t replace_detail(struct db *db, const struct bucket *bucket,
			      const struct packed_bucket *packed, const GArray *rows)
{
	int64_t histogram_bytes = (int64_t)rows->len * HISTOGRAM_ROW_BYTES;
	bool has_fuller_cells = bucket->is_abridged && are_cells_fuller(packed, rows);
	int64_t bytes;

	delete_detail(db, bucket->id);
	histogram_note_usage(rows, packed->usage);
	bytes = OWN_BYTES + histogram_bytes + write_detail(db, bucket, packed);
	db_value(db,
		 "UPDATE bucket SET folded = folded OR ?, folding = ?, abridged = ?, "
		 "fuller_cells = ?, bytes = ?, histogram_bytes = ? WHERE id = ?",
		 packed->is_folded, packed->level, bucket->is_abridged, has_fuller_cells, bytes,
		 histogram_bytes, bucket->id);
	return bytes;
}

static guint folded_rows_for(int64_t bytes)
{
	return CLAMP(bytes / HISTOGRAM_PARTS / HISTOGRAM_ROW_BYTES, LEAST_HISTOGRAM_ROWS,
		     MOST_FOLDED_ROWS);
}

/* While half of the database is free, a narrow bucket may take as much as a parent. */
static int64_t room_for_new(struct db *db, const struct bucket *bucket, int64_t room)
{
	int64_t most = tier_scale(tiers[bucket->tier ?: 1].new_kb, room);
	double length = MAX(bucket->length, SHORTEST_BUCKET);
	/* In a shorter bucket, fewer samples repeat. */
	double part = length / tier_span(0) * MAX(pow(USUAL_BUCKET / length, 0.25), 1);

	if (bucket->tier || db_used_bytes(db) < room / 2)
		return most;
	return MIN(most, MAX(tier_scale(tiers[0].new_kb, room) * part, LEAST_NEW_BYTES));
}

/* An hour's rows are never trimmed, so they must be few in a small database too. */
static guint most_rows(const struct bucket *bucket, int64_t room)
{
	guint most = tiers[bucket->tier].max_rows;

	if (bucket->tier != SHIPPED_TIER)
		return most;
	return CLAMP(most * sqrt((double)room / (USUAL_ROOM_KB << 10)), LEAST_HISTOGRAM_ROWS, most);
}

void buckets_fill(struct dictionary *dictionary, struct bucket_policy *policy, int64_t id,
		  struct packing *packing)
{
	struct db *db = dictionary->db;
	struct bucket bucket = read_bucket(db, id);
	struct packing_limits limits = { .bytes = room_for_new(db, &bucket, policy->room),
					 .likely_level = policy->levels[bucket.tier],
					 .whole_rows = most_rows(&bucket, policy->room) };
	AUTO(packed_bucket) *packed = NULL;

	limits.folded_rows = MIN(limits.whole_rows, folded_rows_for(limits.bytes));
	packed = packing_fit(packing, &limits);
	policy->levels[bucket.tier] = packed->level;
	bucket.is_abridged = histogram_abridge(
		dictionary, packed->rows, packed->level ? limits.folded_rows : limits.whole_rows,
		packed->rows, bucket.tier == SHIPPED_TIER);
	histogram_write(db, id, packed->rows);
	replace_detail(db, &bucket, packed, packed->rows);
}

static void amend(struct dictionary *dictionary, const struct bucket *bucket, struct packing *late)
{
	struct db *db = dictionary->db;
	g_autoptr(GArray) replaced = g_array_new(FALSE, FALSE, sizeof(int64_t));
	AUTO(packed_bucket) *packed = packing_amend(late, bucket->id, bucket->level, replaced);
	int64_t bytes = 0;

	STRUCTS_FOR_EACH(const int64_t, id, i, replaced) {
		bytes -= db_value(db, "SELECT length(cells) FROM detail WHERE id = ?", *id);
		db_value(db, "DELETE FROM detail WHERE id = ?", *id);
	}
	histogram_amend(dictionary, bucket->id, bucket->is_abridged, packed->rows, packed->usage);
	bytes += write_detail(db, bucket, packed);
	db_value(db, "UPDATE bucket SET bytes = bytes + ? WHERE id = ?", bytes, bucket->id);
}

void buckets_amend(struct dictionary *dictionary, int64_t id, struct packing *late)
{
	for (int tier = -1; id;) {
		struct bucket bucket = read_bucket(dictionary->db, id);

		if (bucket.tier <= tier) /* only in a damaged file */
			return;
		amend(dictionary, &bucket, late);
		tier = bucket.tier;
		id = bucket.parent;
	}
}

/* Each try reads the whole bucket, and a guess from its own level is poor for a deep cut. */
static int likely_level(const struct bucket *bucket, const struct trimming *last, int64_t bytes)
{
	double from_own = folding_levels_between(bucket->bytes, bytes);
	double from_last = folding_levels_between(last->to_bytes, bytes);

	if (last->level && last->level < FOLDING_ALL_BUT_ROWS && fabs(from_last) < from_own &&
	    fabs(folding_levels_between(last->from_bytes, bucket->bytes)) <
		    LEVELS_TO_HALVE_BYTES / 2.0)
		return last->level + lround(from_last);
	return bucket->level + from_own;
}

int64_t buckets_trim(struct dictionary *dictionary, struct bucket_policy *policy, int64_t id,
		     int64_t bytes, bool keeps_rows)
{
	struct db *db = dictionary->db;
	struct bucket bucket = read_bucket(db, id);
	struct trimming *last = &policy->trimmed[bucket.tier];
	AUTO(packing) *packing = packing_create(dictionary, NULL);
	AUTO(packed_bucket) *packed = NULL;
	g_autoptr(GArray) rows = histogram_create();
	struct packing_limits limits = { .bytes = MAX(bytes - OWN_BYTES, 0),
					 .least_level = MIN(bucket.level + 1, FOLDING_MOST),
					 .wants_close_fit = bucket.tier == SHIPPED_TIER &&
							    bytes > LARGE_BYTES };

	histogram_load(db, id, rows);
	keeps_rows |= (int64_t)rows->len * HISTOGRAM_ROW_BYTES <= bytes / KEPT_HISTOGRAM_PARTS;
	if (keeps_rows)
		limits.bytes = MAX(limits.bytes - (int64_t)rows->len * HISTOGRAM_ROW_BYTES, 0);
	else
		limits.folded_rows = folded_rows_for(bytes);
	limits.likely_level = likely_level(&bucket, last, limits.bytes);
	packing_add_bucket(packing, id);
	packed = packing_fit(packing, &limits);
	*last = (struct trimming){ bucket.bytes, limits.bytes, packed->level };
	if (keeps_rows) {
		packed->level = MIN(packed->level, rows->len ? FOLDING_ALL_BUT_ROWS : FOLDING_MOST);
		return replace_detail(db, &bucket, packed, rows);
	}
	bucket.is_abridged =
		histogram_abridge(dictionary, packed->rows, limits.folded_rows, rows, false);
	histogram_write(db, id, packed->rows);
	return replace_detail(db, &bucket, packed, packed->rows);
}

void buckets_delete(struct db *db, int64_t bucket)
{
	delete_detail(db, bucket);
	db_value(db, "DELETE FROM histogram WHERE bucket_id = ?", bucket);
	db_value(db, "DELETE FROM coverage WHERE bucket_id = ?", bucket);
	db_value(db, "DELETE FROM bucket WHERE id = ?", bucket);
}

void buckets_delete_children(struct db *db, int64_t parent)
{
	g_autoptr(GArray) children =
		db_column(db, "SELECT id FROM bucket WHERE parent_id = ?", parent);

	for (guint i = 0; i < children->len; i++) {
		buckets_delete_children(db, g_array_index(children, int64_t, i));
		buckets_delete(db, g_array_index(children, int64_t, i));
	}
	db_value(db, "UPDATE bucket SET finest = 1, open = 0 WHERE id = ?", parent);
}
