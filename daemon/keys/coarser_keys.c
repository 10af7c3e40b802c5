#include "keys/coarser_keys.h"

#include "bounds/stand_ins.h"
#include "common/containers.h"
#include "common/units.h"

#define MUCH_OTHER 0.33
#define LITTLE_OTHER 0.1

#define FOLDABLE (DETAIL_PROCESS | DETAIL_SYMBOL | DETAIL_OFFSET | DETAIL_STACK | DETAIL_PID)
/* Nothing is left of it, so that it is "other" by any key. */
#define LOST_ALL (1U << 6)
#define KINDS_OF_LOSS (2 * LOST_ALL)
G_STATIC_ASSERT(FOLDABLE < LOST_ALL);

/* The details to do without, from the least sacrifice to the greatest. */
static const unsigned int sacrifices[] = {
	DETAIL_PID,
	DETAIL_STACK,
	DETAIL_STACK | DETAIL_PID,
	DETAIL_STACK | DETAIL_OFFSET,
	DETAIL_STACK | DETAIL_OFFSET | DETAIL_PID,
	DETAIL_STACK | DETAIL_OFFSET | DETAIL_PID | DETAIL_PROCESS,
	DETAIL_STACK | DETAIL_OFFSET | DETAIL_SYMBOL,
	DETAIL_STACK | DETAIL_OFFSET | DETAIL_SYMBOL | DETAIL_PID,
	FOLDABLE,
};

/* The profiles' value, by what was folded away from it. */
struct losses {
	int64_t values[KINDS_OF_LOSS];
	int64_t total;
};

static void add_profile(struct losses *losses, const struct profile *profile)
{
	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries) {
		unsigned int lost = entry->folded & FOLDABLE;

		if (lost & DETAIL_SYMBOL &&
		    g_str_equal(entry->leaf.symbol->object->path, OTHER_NAME))
			lost |= LOST_ALL;
		if (lost && entry->process && g_str_equal(entry->process->comm, OTHER_NAME))
			lost |= DETAIL_PROCESS;
		losses->values[lost] += entry->value;
	}
	losses->total += profile->value;
}

static double other_share(const struct losses *losses, const struct keys *keys)
{
	int64_t other = 0;

	for (unsigned int lost = 1; lost < KINDS_OF_LOSS; lost++)
		other += lost & ((keys->details & FOLDABLE) | LOST_ALL) ? losses->values[lost] : 0;
	return (double)other / MAX(losses->total, 1);
}

/* The nearest key that needs none of these details; NULL if there is none. */
static const struct key *key_without(const struct key *key, unsigned int details)
{
	if (!(key->details & details))
		return key;
	if (key->details & DETAIL_PROCESS)
		return details & DETAIL_PROCESS ? NULL : key_get(KEY_comm);
	return key_get(details & DETAIL_SYMBOL ? KEY_object : KEY_symbol);
}

static struct keys keys_without(const struct keys *keys, unsigned int details)
{
	struct keys coarser = { 0 };

	for (size_t i = 0; i < keys->count; i++) {
		const struct key *key = key_without(keys->keys[i], details);

		if (!key || keys_have(&coarser, key->id))
			continue;
		coarser.keys[coarser.count++] = key;
		coarser.details |= key->details;
	}
	return coarser;
}

void coarser_keys_note(struct query *query, const struct keys *keys, const struct profile *first,
		       const struct profile *second)
{
	g_autoptr(GString) list = g_string_new(NULL);
	struct losses losses = { 0 };
	struct keys best = { 0 };
	double now, least;

	add_profile(&losses, first);
	if (second)
		add_profile(&losses, second);
	now = other_share(&losses, keys);
	if (now < MUCH_OTHER)
		return;
	least = MIN(now / 2, MUCH_OTHER);
	for (size_t i = 0; i < G_N_ELEMENTS(sacrifices) && least >= LITTLE_OTHER; i++) {
		struct keys coarser = keys_without(keys, sacrifices[i]);
		double share = other_share(&losses, &coarser);

		if (coarser.count && share < least) {
			best = coarser;
			least = share;
		}
	}
	for (size_t i = 0; i < best.count; i++)
		g_string_append_printf(list, "%s%s", i ? "," : "", key_names[best.keys[i]->id]);
	if (best.count)
		query_note(query,
			   "%s of this is [other], since small entries were folded together. With "
			   "--by %s it is %s.",
			   units_percent(now).text, list->str, units_percent(least).text);
}
