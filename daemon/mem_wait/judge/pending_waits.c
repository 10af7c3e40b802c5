#include "mem_wait/judge/pending_waits.h"

#include <string.h>

#include "common/containers.h"
#include "mem_wait/judge/wait_verdict.h"

#define MAX_VERDICTS 8192
#define VERDICT_TICKS 300
#define VERDICT_TICKS_WHEN_FULL 5
#define SWEEP_TICKS 10
/* A likely verdict is held back for this long, in case it becomes sure. */
#define PATIENCE_TICKS 5
/* After so many samples with no evidence, the code there has changed or is no longer probed. */
#define MAX_UNPROBED 64

/* Of one site: in one process, or pooled over a user's processes that have one name. */
struct verdict {
	struct wait_evidence history;
	struct wait_evidence fresh;
	struct access_shape shape;
	enum wait_confidence confidence;
	double share;
	double owed; /* the fraction of a sample that is carried over from rounding */
	int64_t unprobed; /* samples since the last evidence */
	uint64_t first_tick;
	uint64_t last_tick;
};

struct held_sample {
	uint64_t own_key;
	uint64_t pool_key;
	uint64_t tick;
	struct raw_sample sample;
};

struct pending_waits {
	uint64_t tick;
	GHashTable *verdicts;
	GPtrArray *updated; /* the verdicts with fresh evidence */
	GArray *held; /* oldest first */
};

static uint64_t own_key(const struct process *process, struct place place)
{
	return hash_mix(hash_mix(process->id, place.file), place.offset);
}

/* One address means nothing across processes, so anonymous code is not pooled. */
static uint64_t pool_key(const struct process *process, struct place place)
{
	uint64_t comm[2], key;

	if (place.file == PLACE_ANONYMOUS)
		return 0;
	memcpy(comm, process->comm, sizeof(comm));
	key = hash_mix(hash_mix(hash_mix(1, process->uid), comm[0]), comm[1]);
	return hash_mix(hash_mix(key, place.file), place.offset);
}

static void add_evidence(struct pending_waits *pending, uint64_t key,
			 const struct evidence_record *record)
{
	struct verdict *verdict = g_hash_table_lookup(pending->verdicts, ID_KEY(key));

	if (!verdict) {
		if (!key || g_hash_table_size(pending->verdicts) == MAX_VERDICTS)
			return;
		verdict = g_new0(struct verdict, 1);
		verdict->owed = 0.5;
		verdict->first_tick = pending->tick;
		g_hash_table_insert(pending->verdicts, ID_KEY(key), verdict);
	}
	if (verdict->last_tick != pending->tick)
		g_ptr_array_add(pending->updated, verdict);
	verdict->last_tick = pending->tick;
	verdict->shape = record->shape;
	wait_evidence_add(&verdict->fresh, &record->evidence);
}

void pending_waits_take_evidence(struct pending_waits *pending, const struct process *process,
				 const struct evidence_record *record)
{
	add_evidence(pending, own_key(process, record->place), record);
	add_evidence(pending, pool_key(process, record->place), record);
}

void pending_waits_take_sample(struct pending_waits *pending, const struct raw_sample *sample)
{
	struct held_sample held = { own_key(sample->named.process, sample->place),
				    pool_key(sample->named.process, sample->place), pending->tick,
				    *sample };
	struct verdict *verdict = g_hash_table_lookup(pending->verdicts, ID_KEY(held.own_key));

	if (verdict)
		verdict->unprobed += sample->named.samples;
	g_array_append_val(pending->held, held);
}

static struct verdict *find_usable(const struct pending_waits *pending, uint64_t key)
{
	struct verdict *verdict = g_hash_table_lookup(pending->verdicts, ID_KEY(key));

	return verdict && verdict->confidence != WAIT_UNKNOWN ? verdict : NULL;
}

/* NULL if the sample has to wait. */
static struct verdict *verdict_for(const struct pending_waits *pending,
				   const struct held_sample *held, bool hurry)
{
	struct verdict *verdict = find_usable(pending, held->own_key);

	/* The pooled verdict is used only after a tick, in case the process's own comes. */
	if (!verdict && (hurry || held->tick != pending->tick))
		verdict = find_usable(pending, held->pool_key);
	if (!verdict || verdict->unprobed > MAX_UNPROBED)
		return NULL;
	if (verdict->confidence == WAIT_SURE || hurry || verdict->last_tick != pending->tick ||
	    pending->tick - verdict->first_tick >= PATIENCE_TICKS)
		return verdict;
	return NULL;
}

static void credit(struct verdict *verdict, struct raw_sample wait, wait_callback *emit,
		   void *context)
{
	struct sample *named = &wait.named;
	int64_t samples;

	verdict->owed += verdict->share * named->samples;
	samples = (int64_t)verdict->owed;
	if (!samples)
		return;
	verdict->owed -= samples;
	if (samples < named->samples)
		named->value = named->value / named->samples * samples;
	named->samples = samples;
	/* A kernel place is an id, which only the name turns into an offset. */
	if (wait.place.file != PLACE_KERNEL)
		wait.place.offset += verdict->shape.start;
	if (named->leaf.offset != NO_OFFSET)
		named->leaf.offset += verdict->shape.start;
	emit(context, &wait);
}

static void judge_samples(struct pending_waits *pending, bool hurry, wait_callback *emit,
			  void *context)
{
	struct held_sample *held = (struct held_sample *)pending->held->data;
	guint count = pending->held->len, kept = 0;

	for (guint i = 0; i < count; i++) {
		struct verdict *verdict = verdict_for(pending, &held[i], hurry);
		bool expired = pending->tick - held[i].tick >= PENDING_WAITS_SAMPLE_TICKS ||
			       count - i > PENDING_WAITS_MAX_SAMPLES;

		if (verdict)
			credit(verdict, held[i].sample, emit, context);
		if (verdict || expired)
			raw_sample_clear(&held[i].sample);
		else
			held[kept++] = held[i];
	}
	g_array_set_size(pending->held, kept);
}

static void forget_idle_verdicts(struct pending_waits *pending)
{
	bool nearly_full = g_hash_table_size(pending->verdicts) > MAX_VERDICTS * 3 / 4;

	if (!nearly_full && pending->tick % SWEEP_TICKS)
		return;
	HASH_FOR_EACH(const struct verdict, verdict, iter, pending->verdicts)
		if (pending->tick - verdict->last_tick >
		    (nearly_full ? VERDICT_TICKS_WHEN_FULL : VERDICT_TICKS))
			g_hash_table_iter_remove(&iter);
}

void pending_waits_tick(struct pending_waits *pending, bool hurry, wait_callback *emit,
			void *context)
{
	ARRAY_FOR_EACH(struct verdict, verdict, i, pending->updated) {
		wait_evidence_merge(&verdict->history, &verdict->fresh);
		verdict->confidence = wait_confidence(&verdict->history);
		verdict->share = wait_share(&verdict->history, &verdict->shape);
		verdict->unprobed = 0;
	}
	g_ptr_array_set_size(pending->updated, 0);
	judge_samples(pending, hurry, emit, context);
	forget_idle_verdicts(pending);
	pending->tick++;
}

struct pending_waits *pending_waits_create(void)
{
	struct pending_waits *pending = g_new0(struct pending_waits, 1);

	pending->tick = 1;
	pending->verdicts = id_table_create(g_free);
	pending->updated = g_ptr_array_new();
	pending->held = g_array_new(FALSE, FALSE, sizeof(struct held_sample));
	return pending;
}

void pending_waits_destroy(struct pending_waits *pending)
{
	STRUCTS_FOR_EACH(struct held_sample, held, i, pending->held)
		raw_sample_clear(&held->sample);
	g_array_unref(pending->held);
	g_ptr_array_unref(pending->updated);
	g_hash_table_unref(pending->verdicts);
	g_free(pending);
}
