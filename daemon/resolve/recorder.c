#include "resolve/recorder.h"

#include "bpf/shared/recording.h"
#include "common/clock.h"
#include "common/containers.h"
#include "mem_wait/judge/mem_wait.h"

/* A sample whose names may change is named again for this many ticks. */
#define TICKS_IN_DOUBT 3
/* Past this, the rare stacks are shortened until they all take three quarters as much. */
#define MAX_STACK_BYTES (40 << 20)
#define COMMON_STACK 4

struct recorder {
	struct namer *namer;
	int64_t wall_offset; /* from the monotonic clock, as it was at the start */
	uint32_t id;
	struct mem_wait *mem_wait; /* NULL unless that is the chosen event */
	GArray *samples; /* struct raw_sample */
	GArray *doubted; /* the indexes of those whose names may change, in order */
	guint doubted_before[TICKS_IN_DOUBT]; /* how many of those there were at each recent tick */
	unsigned int ticks;
	GHashTable *uses; /* by the address of a struct stack, roughly how many samples have it */
	size_t stack_bytes;
	uint32_t rare_depth; /* the most that they were last shortened to */
	size_t kept[RECORDED_EVENTS];
	size_t lost[RECORDED_EVENTS];
};

struct recorder *recorder_create(struct namer *namer, uint32_t id, bool mem_wait)
{
	struct recorder *recorder = g_new0(struct recorder, 1);

	recorder->namer = namer;
	recorder->id = id;
	recorder->uses = id_table_create(NULL);
	recorder->rare_depth = MAX_FRAMES;
	recorder->wall_offset = clock_wall() - clock_monotonic();
	recorder->mem_wait = mem_wait ? mem_wait_create(NULL, namer, RECORDED_CHOSEN) : NULL;
	recorder->samples = g_array_new(FALSE, FALSE, sizeof(struct raw_sample));
	recorder->doubted = g_array_new(FALSE, FALSE, sizeof(guint));
	g_array_set_clear_func(recorder->samples, (GDestroyNotify)raw_sample_clear);
	return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
	mem_wait_destroy(recorder->mem_wait);
	g_array_unref(recorder->samples);
	g_array_unref(recorder->doubted);
	g_hash_table_unref(recorder->uses);
	g_free(recorder);
}

uint32_t recorder_id(const struct recorder *recorder)
{
	return recorder->id;
}

size_t recorder_samples(const struct recorder *recorder, unsigned int event)
{
	return recorder->kept[event];
}

size_t recorder_lost(const struct recorder *recorder, unsigned int event)
{
	return recorder->lost[event];
}

bool recorder_is_full(const struct recorder *recorder)
{
	return recorder->samples->len >= RECORDER_MAX_SAMPLES;
}

static struct raw_sample *sample_at(const struct recorder *recorder, guint index)
{
	return &g_array_index(recorder->samples, struct raw_sample, index);
}

static uintptr_t uses_of(const struct recorder *recorder, const struct stack *stack)
{
	return (uintptr_t)g_hash_table_lookup(recorder->uses, stack);
}

static void weigh_stack(struct recorder *recorder, const struct raw_sample *sample)
{
	struct stack *stack = sample->named.stack;

	if (stack &&
	    g_hash_table_insert(recorder->uses, stack, ID_KEY(uses_of(recorder, stack) + 1)))
		recorder->stack_bytes += sample->stack ? sample->stack->bytes : stack_bytes(stack);
}

static void shorten_rare_stacks(struct recorder *recorder)
{
	g_autoptr(GHashTable) shortened = id_table_create((GDestroyNotify)stack_unref);
	uint32_t depth = recorder->rare_depth;

	STRUCTS_FOR_EACH(struct raw_sample, sample, i, recorder->samples) {
		struct stack *whole = sample->named.stack;

		/* At the least depth every stack is shortened, and a full recording's then fit. */
		if (!whole || whole->depth <= depth ||
		    (depth > NEAREST_CALLERS && uses_of(recorder, whole) >= COMMON_STACK))
			continue;
		if (!g_hash_table_contains(shortened, whole))
			g_hash_table_insert(shortened, whole,
					    stack_create(whole->callers, depth, true));
		sample->named.stack = model_ref(g_hash_table_lookup(shortened, whole));
		sample->named.folded |= DETAIL_STACK;
		g_clear_pointer(&sample->stack, raw_stack_unref);
		stack_unref(whole);
	}
	g_hash_table_remove_all(recorder->uses);
	recorder->stack_bytes = 0;
	STRUCTS_FOR_EACH(const struct raw_sample, sample, i, recorder->samples)
		weigh_stack(recorder, sample);
}

static void bound_stacks(struct recorder *recorder)
{
	if (recorder->stack_bytes <= MAX_STACK_BYTES)
		return;
	shorten_rare_stacks(recorder);
	while (recorder->stack_bytes > MAX_STACK_BYTES / 4 * 3 &&
	       recorder->rare_depth > NEAREST_CALLERS) {
		recorder->rare_depth /= 2;
		shorten_rare_stacks(recorder);
	}
}

static void keep(void *context, const struct raw_sample *sample)
{
	struct recorder *recorder = context;
	struct raw_sample copy = raw_sample_copy(sample);
	struct doubts doubts = namer_name(recorder->namer, &copy);

	copy.named.folded |= copy.stack && copy.stack->is_shortened ? DETAIL_STACK : 0;
	if (doubts.sources)
		g_array_append_val(recorder->doubted, recorder->samples->len);
	else
		g_clear_pointer(&copy.stack, raw_stack_unref);
	g_array_append_val(recorder->samples, copy);
	recorder->kept[copy.named.event] += copy.named.samples;
	weigh_stack(recorder, &copy);
	bound_stacks(recorder);
}

/* Sampling stops when it is full. The extra quarter is for samples already on the way. */
static bool is_overfull(const struct recorder *recorder)
{
	return recorder->samples->len >= RECORDER_MAX_SAMPLES * 5 / 4;
}

void recorder_take_sample(struct recorder *recorder, const struct raw_sample *sample)
{
	if (!sample->named.process || is_overfull(recorder)) {
		recorder->lost[sample->named.event]++;
		return;
	}
	keep(recorder, sample);
}

void recorder_take_access(struct recorder *recorder, const struct access_record *record,
			  const struct raw_sample *sample)
{
	if (!is_overfull(recorder))
		mem_wait_take_access(recorder->mem_wait, record, sample);
}

void recorder_tick(struct recorder *recorder)
{
	guint *oldest = &recorder->doubted_before[recorder->ticks++ % TICKS_IN_DOUBT];

	mem_wait_tick(recorder->mem_wait, NULL, false, keep, recorder);
	for (guint i = *oldest; i < recorder->doubted->len; i++)
		namer_name(recorder->namer,
			   sample_at(recorder, g_array_index(recorder->doubted, guint, i)));
	*oldest = recorder->doubted->len;
}

DEFINE_ORDER(compare_times, struct sample, time, RISING)

GArray *recorder_finish(struct recorder *recorder, const double *scales)
{
	GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));

	mem_wait_tick(recorder->mem_wait, NULL, true, keep, recorder);
	/*
	 * A JIT may write its names only as it exits. Named samples are skipped, since one whose
	 * JIT has been forgotten would lose its name.
	 */
	STRUCTS_FOR_EACH(const guint, doubted, i, recorder->doubted)
		if (!sample_at(recorder, *doubted)->named.leaf.symbol->name)
			namer_name(recorder->namer, sample_at(recorder, *doubted));
	g_array_set_clear_func(samples, (GDestroyNotify)sample_clear);
	for (guint i = 0; i < recorder->samples->len; i++) {
		struct sample sample = sample_at(recorder, i)->named;

		sample.value = (double)sample.value * scales[sample.event];
		sample.time += recorder->wall_offset;
		sample_hold(&sample);
		g_array_append_val(samples, sample);
	}
	g_array_sort(samples, compare_times);
	return samples;
}
