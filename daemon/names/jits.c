/* Names for anonymous code, process by process: from its JIT, or from the file it is a copy of. */
#include "common/clock.h"
#include "common/containers.h"
#include "names/source.h"
#include "objects/cache_policy.h"
#include "tables/jit_table.h"

#define MAX_FOLLOWERS 64
#define MAX_REMAPPED 64
#define MAX_CACHED_SYMBOLS 4096
#define MAX_TABLE_BYTES (16 << 20)
#define FOLLOWED_WHILE_IDLE (30 * NS_PER_S)
#define KEPT_WHILE_IDLE (300 * NS_PER_S)
#define KEPT_AFTER_EXIT (10 * NS_PER_S)
#define MAX_SEARCH_WAIT (30 * NS_PER_S)

/* The anonymous code of one process. */
struct jit {
	struct jits *jits;
	uint64_t exec_id;
	uint64_t generation;
	int64_t used;
	GArray *remapped; /* struct code_message: regions that are copies of a file's text */

	int64_t first_search;
	int64_t next_search; /* 0 if no JIT's code has been seen, or the process has gone */
	bool gone;
	struct running_job *follower; /* reads the JIT's file as it grows */
	uint64_t inode;
	struct jit_job progress;
	struct jit_table *table;
	GHashTable *symbols; /* by a hash of address, size and name */
};

struct jits {
	const struct resolver_context *context;
	GHashTable *by_exec_id;
	struct symbol *unnamed;
	uint64_t generation;
	unsigned int followers;
	int64_t now;
};

static void stop_following(struct jit *jit)
{
	jit->jits->followers -= jit->follower != NULL;
	jobs_cancel(&jit->follower);
	cache_policy_drop_jit(jit->jits->context->cache_policy, jit->exec_id);
}

static void jit_destroy(void *element)
{
	struct jit *jit = element;

	stop_following(jit);
	g_clear_pointer(&jit->table, jit_table_destroy);
	g_hash_table_unref(jit->symbols);
	g_array_unref(jit->remapped);
	g_free(jit);
}

static struct jit *get_jit(struct jits *jits, uint64_t exec_id)
{
	struct jit *jit = g_hash_table_lookup(jits->by_exec_id, ID_KEY(exec_id));

	if (!jit) {
		jit = g_new0(struct jit, 1);
		jit->jits = jits;
		jit->exec_id = exec_id;
		jit->remapped = g_array_new(FALSE, FALSE, sizeof(struct code_message));
		jit->symbols = id_table_create((GDestroyNotify)symbol_unref);
		g_hash_table_insert(jits->by_exec_id, ID_KEY(exec_id), jit);
	}
	jit->used = jits->now;
	return jit;
}

static void names_changed(struct jit *jit)
{
	jit->generation = ++jit->jits->generation;
}

/* A search reads the process's list of mappings, so the wait between them keeps growing. */
static void search_if_due(struct jit *jit, int64_t now)
{
	bool has_room =
		jit->follower ? jit->progress.unlinked : jit->jits->followers < MAX_FOLLOWERS;

	if (!has_room || !jit->next_search || now < jit->next_search)
		return;
	if (!jit->first_search)
		jit->first_search = now;
	jit->next_search =
		now + CLAMP((now - jit->first_search) / 4, 50 * NS_PER_MS, MAX_SEARCH_WAIT);
	link_send(jit->jits->context->opener, MESSAGE_OPEN_JIT, &jit->exec_id,
		  sizeof(jit->exec_id));
}

static void take_code(struct jit *jit, const struct code_message *message)
{
	for (guint i = jit->remapped->len; i--;) {
		const struct code_message *known =
			&g_array_index(jit->remapped, struct code_message, i);

		if (known->start < message->end && message->start < known->end && message->file)
			g_array_remove_index_fast(jit->remapped, i);
	}
	if (message->file && jit->remapped->len < MAX_REMAPPED) {
		g_array_append_vals(jit->remapped, message, 1);
		names_changed(jit);
		return;
	}
	jit->gone = false;
	jit->next_search = jit->next_search ?: 1;
	search_if_due(jit, clock_monotonic());
}

static void on_reply(void *context, GByteArray *reply, const char *failure G_GNUC_UNUSED)
{
	struct jit *jit = context;
	bool was_linked = !jit->progress.unlinked;

	if (!reply) {
		jit->follower = NULL;
		jit->jits->followers--;
		stop_following(jit);
	} else if (!jit_table_add(jit->table, reply->data, reply->len, &jit->progress)) {
		stop_following(jit);
	} else {
		cache_policy_jit_reached(jit->jits->context->cache_policy, jit->exec_id,
					 jit->progress.position);
	}
	if (was_linked && jit->progress.unlinked && !jit->gone) {
		jit->next_search = 1;
		search_if_due(jit, clock_monotonic());
	}
	names_changed(jit);
}

static void take_opened(struct jit *jit, const struct jit_message *message, const int *envelopes)
{
	struct packet_out job = { INSPECT_JIT, &jit->progress, sizeof(jit->progress), envelopes,
				  envelopes[1] >= 0 ? 2 : 1 };

	if (message->failure == ESRCH || (envelopes[0] >= 0 && envelopes[1] < 0)) {
		jit->gone = true;
		jit->next_search = 0;
	}
	if (envelopes[0] < 0 || (jit->follower && jit->inode == message->inode))
		return;
	stop_following(jit);
	if (!jit->table)
		jit->table = jit_table_create();
	/* The table is kept: the previous file's names are still right for earlier samples. */
	if (jit->inode != message->inode || jit->progress.format != (uint64_t)message->format) {
		jit->inode = message->inode;
		jit->progress = (struct jit_job){ .format = message->format,
						  .read_until = jit->progress.read_until };
	}
	jit->progress.clock = message->clock;
	jit->follower = jobs_stream(jit->jits->context->jobs, &job, on_reply, jit);
	jit->jits->followers++;
	if (message->format == JIT_DUMP)
		cache_policy_follow_jit(jit->jits->context->cache_policy, jit->exec_id,
					envelopes[0]);
}

static void jits_take_message(void *state, struct packet *packet)
{
	struct jits *jits = state;
	const struct code_message *code = (const void *)packet->data;
	const struct jit_message *opened = (const void *)packet->data;

	if (packet->type == MESSAGE_CODE_SEEN) {
		take_code(get_jit(jits, code->exec_id), code);
	} else if (packet->type == MESSAGE_JIT_OPENED) {
		struct jit *jit = g_hash_table_lookup(jits->by_exec_id, ID_KEY(opened->exec_id));

		if (jit)
			take_opened(jit, opened, packet->fds);
	}
}

/* Looks again for files that were missing, and stops following processes that are idle. */
static void jits_tick(void *state, const struct tick_message *tick G_GNUC_UNUSED)
{
	struct jits *jits = state;
	size_t bytes = 0;

	jits->now = clock_monotonic();
	HASH_FOR_EACH(struct jit, jit, iter, jits->by_exec_id) {
		int64_t idle = jits->now - jit->used;
		bool over_budget = bytes > MAX_TABLE_BYTES && idle > FOLLOWED_WHILE_IDLE;

		if (over_budget || idle > (jit->gone ? KEPT_AFTER_EXIT : KEPT_WHILE_IDLE)) {
			g_hash_table_iter_remove(&iter);
			continue;
		}
		if (idle > FOLLOWED_WHILE_IDLE)
			stop_following(jit);
		else
			search_if_due(jit, jits->now);
		if (g_hash_table_size(jit->symbols) > MAX_CACHED_SYMBOLS)
			g_hash_table_remove_all(jit->symbols);
		if (jit->table) {
			jit_table_forget(jit->table, jits->now - KEPT_WHILE_IDLE);
			bytes += jit_table_bytes(jit->table);
		}
	}
}

static uint64_t jits_generation(const void *state, uint64_t exec_id)
{
	const struct jits *jits = state;
	const struct jit *jit = g_hash_table_lookup(jits->by_exec_id, ID_KEY(exec_id));

	return !exec_id ? jits->generation : jit ? jit->generation : 0;
}

/* If the address lies in a copy of a file's text, changes `place` to the place in that file. */
static bool move_to_original(const struct jit *jit, struct place *place)
{
	STRUCTS_FOR_EACH(const struct code_message, region, i, jit->remapped) {
		if (place->offset >= region->start && place->offset < region->end) {
			*place = (struct place){ region->file, place->offset - region->bias };
			return true;
		}
	}
	return false;
}

static struct symbol *intern(struct jit *jit, const struct jit_function *function)
{
	uint64_t key =
		hash_mix(hash_mix(function->address, function->size), g_str_hash(function->name));
	struct symbol *symbol;

	/* Any symbol here may be in use, so a hash collision takes the next key. */
	while ((symbol = g_hash_table_lookup(jit->symbols, ID_KEY(key))) &&
	       (symbol->offset != function->address ||
		g_strcmp0(symbol->name, function->name) != 0))
		key++;
	if (!symbol) {
		symbol = symbol_create(&(struct symbol){ .object = jit->jits->unnamed->object,
							 .name = function->name,
							 .offset = function->address,
							 .size = function->size });
		g_hash_table_insert(jit->symbols, ID_KEY(key), symbol);
	}
	return symbol;
}

/* A time slot is the low bits of a time that is not far from now, on the host's clock. */
static int64_t start_of_slot(const struct jits *jits, uint32_t time_slot)
{
	const struct host_clock *clock = &jits->context->clock;
	int64_t now = host_clock_from_own(clock, jits->now) >> TIME_SLOT_SHIFT;

	return host_clock_to_own(clock, (now + (int32_t)(time_slot - (uint32_t)now)) *
						(1 << TIME_SLOT_SHIFT));
}

/* Processes that share a stack may have other code at its addresses, so no answer is final. */
static enum doubt jits_name(void *state, struct name_lookup *lookup)
{
	struct jits *jits = state;
	struct jit *jit = lookup->exec_id ? get_jit(jits, lookup->exec_id) : NULL;
	int64_t first = start_of_slot(jits, lookup->time_slot);
	uint64_t address = lookup->place.offset;
	enum jit_answer answer = JIT_NOT_YET;
	struct jit_function function;

	if (jit && move_to_original(jit, &lookup->place)) {
		lookup->frame.symbol = NULL;
		return DOUBT_MAY_CHANGE;
	}
	if (jit && jit->table)
		answer = jit_table_find(jit->table, address, first,
					first + (1 << TIME_SLOT_SHIFT) - 1, &function);
	lookup->frame = (struct frame){ jits->unnamed, address };
	if (answer == JIT_NAMED && *function.name)
		lookup->frame.symbol = intern(jit, &function);
	return answer == JIT_NOT_YET ? DOUBT_AWAITED : DOUBT_MAY_CHANGE;
}

static void *jits_create(const struct resolver_context *context)
{
	struct jits *jits = g_new0(struct jits, 1);

	jits->context = context;
	jits->by_exec_id = id_table_create(jit_destroy);
	jits->now = clock_monotonic();
	jits->unnamed = symbol_create_unnamed(&(struct object){
		.kind = OBJECT_JIT,
		.path = "[jit]",
		.advice = "have the runtime write a perf map or a jitdump: node --perf-basic-prof, "
			  "python -X perf, ENABLE_JITPROFILING=1 julia" });
	return jits;
}

static void jits_destroy(void *state)
{
	struct jits *jits = state;

	g_hash_table_unref(jits->by_exec_id);
	symbol_unref(jits->unnamed);
	g_free(jits);
}

const struct name_source jits_source = {
	.place_kinds = 1U << PLACE_ANONYMOUS,
	.create = jits_create,
	.destroy = jits_destroy,
	.name = jits_name,
	.take_message = jits_take_message,
	.end_tick = jits_tick,
	.generation = jits_generation,
};
