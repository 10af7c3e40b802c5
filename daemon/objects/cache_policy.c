#include "objects/cache_policy.h"

#include "common/clock.h"
#include "common/containers.h"
#include "tables/jit_table.h"

#define HOT_SAMPLES 5
#define HEAT_LASTS (60 * NS_PER_S)
/* Long enough for a whole second's samples to be counted. */
#define HOLD_TIME (1050 * NS_PER_MS)
#define MAX_HELD 64
#define OFFER_AGAIN_AFTER (600 * NS_PER_S)
#define JIT_COPY_BYTES_A_SECOND (4 << 20)

/* A file's recent samples. It is hot with HOT_SAMPLES of them within HEAT_LASTS. */
struct heat {
	int64_t samples;
	int64_t since;
	int64_t offered; /* 0 if it has not been */
	bool missing; /* hot, and not in the cache */
};

struct held_file {
	struct object_offer offer;
	int64_t until;
};

struct held_jit {
	struct held_file file; /* `until` is 0 while the dump is being read */
	uint64_t size, copied_size;
	uint64_t samples;
	int64_t first_seen, next_copy;
};

struct cache_policy {
	struct object_cache *cache;
	GHashTable *heats; /* by digest */
	GPtrArray *files;
	GHashTable *jits; /* by exec_id */
};

static void release_file(void *element)
{
	object_offer_release(&((struct held_file *)element)->offer);
	g_free(element);
}

struct cache_policy *cache_policy_create(struct object_cache *cache)
{
	struct cache_policy *policy = g_new(struct cache_policy, 1);

	policy->cache = cache;
	policy->heats = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	policy->files = g_ptr_array_new_with_free_func(release_file);
	policy->jits = id_table_create(release_file);
	return policy;
}

void cache_policy_destroy(struct cache_policy *policy)
{
	g_hash_table_unref(policy->heats);
	g_ptr_array_unref(policy->files);
	g_hash_table_unref(policy->jits);
	g_free(policy);
}

static int64_t wall_seconds(void)
{
	return clock_wall() / NS_PER_S;
}

/* Returns whether it was hot. */
static bool offer_if_hot(struct cache_policy *policy, const struct object_offer *file)
{
	struct heat *heat = g_hash_table_lookup(policy->heats, file->digest);

	if (!heat || (heat->samples < HOT_SAMPLES && !heat->missing))
		return false;
	if (object_cache_offer(policy->cache, file, wall_seconds()))
		heat->offered = clock_monotonic();
	return true;
}

void cache_policy_hold(struct cache_policy *policy, const struct object_offer *file)
{
	struct held_file held = { *file, clock_monotonic() + HOLD_TIME };

	if (offer_if_hot(policy, file))
		return;
	/* If an identical file is cached, this one's permissions must restrict the copy too. */
	if (object_cache_touch(policy->cache, file->digest, wall_seconds())) {
		object_cache_offer(policy->cache, file, wall_seconds());
		return;
	}
	if (policy->files->len >= MAX_HELD)
		g_ptr_array_remove_index(policy->files, 0);
	object_offer_hold(&held.offer);
	g_ptr_array_add(policy->files, g_memdup2(&held, sizeof(held)));
}

bool cache_policy_wants(const struct cache_policy *policy, const char *digest, uint64_t size)
{
	const struct heat *heat = g_hash_table_lookup(policy->heats, digest);

	return heat && heat->missing && size <= object_cache_max_file_size(policy->cache) &&
	       (!heat->offered || clock_monotonic() - heat->offered > OFFER_AGAIN_AFTER);
}

static struct held_jit *get_jit(struct cache_policy *policy, uint64_t exec_id)
{
	struct held_jit *jit = g_hash_table_lookup(policy->jits, ID_KEY(exec_id));

	if (!jit) {
		jit = g_new0(struct held_jit, 1);
		jit->first_seen = clock_monotonic();
		jit->file.offer.grows = true;
		jit->file.until = jit->first_seen + HEAT_LASTS;
		g_hash_table_insert(policy->jits, ID_KEY(exec_id), jit);
	}
	return jit;
}

void cache_policy_follow_jit(struct cache_policy *policy, uint64_t exec_id, int envelope)
{
	struct held_file *file = &get_jit(policy, exec_id)->file;

	object_offer_release(&file->offer);
	file->offer.envelopes[file->offer.count++] = envelope;
	object_offer_hold(&file->offer);
	file->until = 0;
}

void cache_policy_jit_reached(struct cache_policy *policy, uint64_t exec_id, uint64_t size)
{
	get_jit(policy, exec_id)->size = size;
}

void cache_policy_drop_jit(struct cache_policy *policy, uint64_t exec_id)
{
	struct held_jit *jit = g_hash_table_lookup(policy->jits, ID_KEY(exec_id));

	if (jit && !jit->file.until) {
		jit->file.until = clock_monotonic() + HOLD_TIME;
		jit->next_copy = 0;
	}
}

void cache_policy_count_jit(struct cache_policy *policy, uint64_t exec_id,
			    const struct process *process, uint64_t samples)
{
	struct held_jit *jit = get_jit(policy, exec_id);

	if (!jit->samples)
		jit_code_digest(process->id, jit->file.offer.digest);
	jit->samples += samples;
}

/* Copies get rarer as the process ages, which bounds the writes for a dump that keeps growing. */
static void copy_jit_if_due(struct cache_policy *policy, struct held_jit *jit, int64_t now)
{
	const struct object_offer *offer = &jit->file.offer;
	bool cached;

	if (jit->samples < HOT_SAMPLES || !offer->count)
		return;
	cached = object_cache_touch(policy->cache, offer->digest, wall_seconds());
	if ((cached && jit->size == jit->copied_size) || now < jit->next_copy ||
	    jit->size > object_cache_max_file_size(policy->cache) ||
	    !object_cache_offer(policy->cache, offer, wall_seconds()))
		return;
	jit->copied_size = jit->size;
	jit->next_copy = now + MIN((now - jit->first_seen) / 4, OFFER_AGAIN_AFTER) +
			 jit->size / JIT_COPY_BYTES_A_SECOND * NS_PER_S;
}

static void count_samples(struct cache_policy *policy, const struct batch *batch, int64_t now)
{
	const struct object *last = NULL;
	struct heat *heat = NULL;

	STRUCTS_FOR_EACH(const struct sample, sample, i, batch->samples) {
		const struct object *object = sample->leaf.symbol->object;

		if (object->kind != OBJECT_FILE || !*object->digest)
			continue;
		if (object != last)
			heat = g_hash_table_lookup(policy->heats, object->digest);
		if (!heat) {
			heat = g_new0(struct heat, 1);
			heat->since = now;
			g_hash_table_insert(policy->heats, g_strdup(object->digest), heat);
		}
		heat->samples += sample->samples;
		last = object;
	}
}

/* Returns whether the entry can be removed. */
static gboolean update_heat(void *digest, void *element, void *context)
{
	const struct cache_policy *policy = context;
	struct heat *heat = element;
	int64_t now = clock_monotonic();
	bool hot = heat->samples >= HOT_SAMPLES;

	if (hot)
		heat->missing = !object_cache_touch(policy->cache, digest, wall_seconds());
	if (now - heat->since < HEAT_LASTS)
		return false;
	heat->samples = 0;
	heat->since = now;
	return !hot;
}

void cache_policy_tick(struct cache_policy *policy, const struct batch *batch)
{
	int64_t now = clock_monotonic();

	/* If copies were deleted, their files may be offered again at once. */
	if (object_cache_review(policy->cache))
		HASH_FOR_EACH(struct heat, each, iter, policy->heats)
			each->offered = 0;
	count_samples(policy, batch, now);
	for (guint i = policy->files->len; i-- > 0;) {
		const struct held_file *held = policy->files->pdata[i];

		if (offer_if_hot(policy, &held->offer) || now > held->until)
			g_ptr_array_remove_index(policy->files, i);
	}
	g_hash_table_foreach_remove(policy->heats, update_heat, policy);
	HASH_FOR_EACH(struct held_jit, jit, iter, policy->jits) {
		copy_jit_if_due(policy, jit, now);
		if (jit->file.until && now > jit->file.until)
			g_hash_table_iter_remove(&iter);
	}
}
