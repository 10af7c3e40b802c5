#include "store/retention.h"

#include "store/buckets.h"
#include "store/tiers.h"

/* The buckets of a tier that lie outside the `kept` spans that it has most lately gained one in. */
static GArray *beyond_newest(struct db *db, int64_t tier, int64_t kept, bool only_parents)
{
	return db_column(db,
			 db_query(db,
				  "SELECT id FROM bucket WHERE tier = ?1 AND NOT (finest AND ?4) "
				  "AND start / ?2 NOT IN "
				  "(SELECT start / ?2 FROM bucket WHERE tier = ?1 GROUP BY 1 ORDER "
				  "BY max(id) DESC LIMIT ?3)",
				  "iiii", tier, tiers[tier].width, kept, (int64_t)only_parents));
}

void retention_expire(struct db *db)
{
	const int last = TIER_COUNT - 1;

	for (int tier = 0; tier <= last; tier++) {
		g_autoptr(GArray) old =
			beyond_newest(db, MIN(tier + 1, last), tiers[tier].kept, tier < last);

		for (guint i = 0; i < old->len; i++) {
			buckets_delete_children(db, g_array_index(old, int64_t, i));
			if (tier == last)
				buckets_delete(db, g_array_index(old, int64_t, i));
		}
	}
}
