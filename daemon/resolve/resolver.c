#include "resolve/resolver.h"

#include <string.h>

#include "bpf/shared/recording.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/procfs.h"
#include "mem_wait/judge/mem_wait.h"
#include "model/process.h"
#include "names/corrections.h"
#include "objects/cache_policy.h"
#include "resolve/pod_names.h"
#include "resolve/unwind_cache.h"
#include "tables/shelf.h"

/* A tick's two clocks may differ by this much before the wall clock is taken to have stepped. */
#define CLOCK_STEP (250 * NS_PER_MS)
#define COUNTS_AT_ONCE 16

/*
 * Past this many new stacks a second, the store would keep only the nearest callers of the rare
 * ones, so the rest are not named. A stack is common once it has come in several epochs running.
 */
#define MANY_STACKS 6000
#define COMMON_SIGHTINGS 3
#define SIGHTED_STACKS (1 << 16)

struct sighted_stack {
	uint16_t tag;
	uint8_t epoch;
	uint8_t count;
};

struct announced_process {
	uint32_t epoch;
	uint64_t exec_id;
	struct process *process;
};

struct resolver {
	const struct event_list *events;
	const struct resolver_context *context;
	struct namer *namer;
	struct unwind_cache *unwind;
	struct pod_names *pods;
	struct corrections corrections;
	struct mem_wait *mem_wait; /* NULL without that event */
	GHashTable *processes;
	GHashTable *stacks;
	GHashTable *recorders; /* by id */
	GArray *counts; /* since the last tick */
	struct batch *batch; /* during a tick */
	uint64_t boot;
	uint32_t epoch;
	uint64_t sequence;
	int64_t last_end;
	uint64_t unannounced;
	int64_t lost_accesses; /* since the last tick */
	size_t new_stack_bytes; /* likewise */
	uint32_t new_stacks; /* likewise */
	double stacks_a_second; /* lately */
	struct sighted_stack *sighted; /* by id, while there are many */
};

static void announced_process_destroy(void *element)
{
	process_unref(((struct announced_process *)element)->process);
	g_free(element);
}

static void take_process(struct resolver *resolver, const struct process_record *record)
{
	g_autofree char *cgroup = path_parts_join(
		record->cgroup, record->head.size - offsetof(struct process_record, cgroup));
	uint64_t life = hash_mix(hash_mix(resolver->boot, record->started), record->host_pid);
	struct process process = { .id = hash_mix(life, record->execs) >> 1,
				   .life = life >> 1,
				   .started = host_clock_start_on_wall(&resolver->context->clock,
								       record->started),
				   .named = record->named,
				   .pid = record->pids[0].pid,
				   .uid = record->uid,
				   .cgroup = cgroup,
				   .pod = pod_names_find(resolver->pods, cgroup) };
	struct announced_process announced = { record->head.epoch, record->exec_id, NULL };

	memcpy(process.inner, &record->pids[1], sizeof(process.inner));
	memcpy(process.comm, record->comm, sizeof(process.comm));
	announced.process = process_create(&process);
	g_hash_table_insert(resolver->processes, ID_KEY(record->head.id),
			    g_memdup2(&announced, sizeof(announced)));
}

/* Returns whether it is common. */
static bool sight_stack(struct sighted_stack *sighted, const struct record *record)
{
	struct sighted_stack *stack = &sighted[(record->id >> 1) % SIGHTED_STACKS];
	bool is_recent = (uint8_t)(record->epoch - stack->epoch) <= 1;
	uint16_t tag = record->id >> 48;

	if (stack->tag != tag && is_recent && stack->count >= COMMON_SIGHTINGS)
		return false;
	*stack = (struct sighted_stack){ tag, record->epoch,
					 stack->tag == tag && is_recent
						 ? MIN(stack->count + 1, COMMON_SIGHTINGS)
						 : 1 };
	return stack->count == COMMON_SIGHTINGS;
}

static void take_stack(struct resolver *resolver, const struct stack_record *record)
{
	bool is_common = resolver->sighted && sight_stack(resolver->sighted, &record->head);
	/* A record does not say whether a recording will want it. */
	bool is_rare = resolver->sighted && !is_common && !g_hash_table_size(resolver->recorders);
	uint32_t depth = NEAREST_CALLERS + (record->skidded ? SKID_PLACES + MAX_CALLS_SINCE : 0);
	struct raw_stack *stack =
		is_common ? g_hash_table_lookup(resolver->stacks, ID_KEY(record->head.id)) : NULL;

	resolver->new_stacks++;
	/* A busy host's epochs are short, and its batches would hold a copy from each. */
	if (stack && raw_stack_renew(stack, record))
		return;
	stack = raw_stack_create(resolver->namer, record, is_rare ? depth : MAX_FRAMES);
	stack->is_common = is_common;
	resolver->new_stack_bytes += stack_bytes(stack->named);
	g_hash_table_insert(resolver->stacks, ID_KEY(record->head.id), stack);
}

/* What a key refers to, with no references taken. It has no process if that was not announced. */
static struct raw_sample look_up(struct resolver *resolver, const struct count_key *key,
				 struct count_value count)
{
	const struct announced_process *announced =
		g_hash_table_lookup(resolver->processes, ID_KEY(key->process));

	return (struct raw_sample){
		.named = { .process = announced ? announced->process : NULL,
			   .thread = thread_name_from(key->thread.text, COMM_SIZE),
			   .samples = count.samples,
			   .value = count.value,
			   .event = key->event },
		.exec_id = announced ? announced->exec_id : 0,
		.place = key->place,
		.stack = g_hash_table_lookup(resolver->stacks, ID_KEY(key->stack)),
		.time_slot = key->time_slot,
	};
}

static void count_for_cache(struct resolver *resolver, const struct raw_sample *sample)
{
	if (sample->named.process && sample->place.file == PLACE_ANONYMOUS)
		cache_policy_count_jit(resolver->context->cache_policy, sample->exec_id,
				       sample->named.process, sample->named.samples);
}

/* A recording's samples are not added up, so each keeps these. */
static void note_origin(const struct resolver *resolver, struct sample *sample, uint64_t time,
			uint32_t tid, uint32_t cpu)
{
	sample->time = host_clock_to_own(&resolver->context->clock, time);
	sample->tid = tid;
	sample->cpu = cpu;
}

static void take_recorded_sample(struct resolver *resolver, const struct sample_record *record)
{
	struct recorder *recorder =
		g_hash_table_lookup(resolver->recorders, ID_KEY(record->head.id));
	struct raw_sample sample =
		look_up(resolver, &record->key, (struct count_value){ 1, record->weight });

	note_origin(resolver, &sample.named, record->time, record->tid, record->cpu);
	count_for_cache(resolver, &sample);
	if (recorder)
		recorder_take_sample(recorder, &sample);
}

static void take_access(struct resolver *resolver, const struct access_record *record)
{
	struct recorder *recorder =
		g_hash_table_lookup(resolver->recorders, ID_KEY(record->head.id));
	struct raw_sample sample =
		look_up(resolver, &record->key, (struct count_value){ 1, record->weight });

	if (!sample.named.process)
		return;
	if (recorder) {
		note_origin(resolver, &sample.named, record->time, record->tid, record->cpu);
		recorder_take_access(recorder, record, &sample);
	} else if (record->flags & ACCESS_OF_HARDWARE) {
		mem_wait_take_precise(resolver->mem_wait, record, &sample,
				      &resolver->events->events[record->key.event]);
	} else if (!record->head.id) {
		resolver->lost_accesses += record->lost_before;
		mem_wait_take_access(resolver->mem_wait, record, &sample);
	}
}

static void take_record(struct resolver *resolver, const struct record *record)
{
	switch (record->type) {
	case RECORD_PROCESS:
		take_process(resolver, (const void *)record);
		break;
	case RECORD_STACK:
		take_stack(resolver, (const void *)record);
		break;
	case RECORD_SAMPLE:
		take_recorded_sample(resolver, (const void *)record);
		break;
	case RECORD_UNWIND_MISS:
		unwind_cache_take_miss(resolver->unwind, (const void *)record);
		break;
	case RECORD_SITE:
		mem_wait_take_site(resolver->mem_wait, record);
		break;
	case RECORD_ACCESS:
		take_access(resolver, (const void *)record);
		break;
	default:
		namer_take_record(resolver->namer, record);
		break;
	}
}

void resolver_take_message(struct resolver *resolver, struct packet *packet)
{
	switch (packet->type) {
	case MESSAGE_RECORDS:
		for (size_t at = 0; at < packet->size;) {
			const struct record *record = (const void *)&packet->data[at];

			take_record(resolver, record);
			at += (record->size + 7) & ~7U;
		}
		break;
	case MESSAGE_COUNTS:
		g_array_append_vals(resolver->counts, packet->data,
				    packet->size / sizeof(struct count_entry));
		break;
	case MESSAGE_POD_LINK:
		pod_names_take_link(resolver->pods, (const void *)packet->data);
		break;
	case MESSAGE_POD_FOLDER:
		pod_names_take_folder(resolver->pods, *(const int32_t *)packet->data);
		break;
	default:
		/* In this order, since a source of names may take the envelope. */
		unwind_cache_take_message(resolver->unwind, packet);
		namer_take_message(resolver->namer, packet);
		break;
	}
}

static void add_count(struct resolver *resolver, const struct count_entry *count,
		      struct raw_sample sample, struct batch *batch)
{
	uint32_t event = count->key.event;

	sample.named.time = batch->start;
	sample.named.sequence = batch->sequence;
	if (event_is_counted(&resolver->events->events[event])) {
		/* A count adds one sample, or a process that switches often would seem to have
		 * many. */
		sample.named.samples = 1;
		sample.named.leaf = namer_unknown(resolver->namer);
		/* These counts serve only ratios, and a process with no samples has none. */
		if (sample.named.process)
			batch_add(batch, &sample.named);
		return;
	}
	if (!sample.named.process) {
		batch->coverage[event].lost += count->value.samples;
		resolver->unannounced += count->value.samples;
		return;
	}
	count_for_cache(resolver, &sample);
	sample.named.diagnosis =
		mem_wait_diagnose(resolver->mem_wait, &sample, &resolver->events->events[event]);
	corrections_emit(&resolver->corrections, resolver->namer, &sample, batch);
}

/* A few are looked up at a time, so that their misses in the cache overlap. */
static void add_counts(struct resolver *resolver, struct batch *batch)
{
	const struct count_entry *counts = (const void *)resolver->counts->data;
	struct raw_sample samples[COUNTS_AT_ONCE];

	batch_reserve(batch, resolver->counts->len);
	for (guint first = 0; first < resolver->counts->len; first += COUNTS_AT_ONCE) {
		guint count = MIN(resolver->counts->len - first, COUNTS_AT_ONCE);

		for (guint i = 0; i < count; i++) {
			samples[i] =
				look_up(resolver, &counts[first + i].key, counts[first + i].value);
			__builtin_prefetch(samples[i].stack);
		}
		for (guint i = 0; i < count; i++)
			if (samples[i].stack)
				model_prefetch(samples[i].stack->named);
		for (guint i = 0; i < count; i++)
			add_count(resolver, &counts[first + i], samples[i], batch);
	}
}

static void add_wait(void *context, const struct raw_sample *wait)
{
	struct resolver *resolver = context;

	corrections_emit(&resolver->corrections, resolver->namer, wait, resolver->batch);
}

static void begin_epoch(struct resolver *resolver, uint32_t epoch)
{
	/* Counting does not announce a process, so it is kept until its next sample is due. */
	uint32_t grace = resolver->events->counts_activity;

	resolver->epoch = epoch;
	HASH_FOR_EACH(const struct announced_process, announced, iter, resolver->processes)
		if (announced->epoch + grace < epoch)
			g_hash_table_iter_remove(&iter);
	HASH_FOR_EACH(const struct raw_stack, stack, iter, resolver->stacks)
		if (stack->epoch + stack->is_common < epoch)
			g_hash_table_iter_remove(&iter);
}

static struct batch *begin_batch(struct resolver *resolver, const struct tick_message *tick)
{
	struct batch *batch = batch_create(++resolver->sequence);

	batch->start = tick->end - tick->duration;
	if (ABS(batch->start - resolver->last_end) < CLOCK_STEP)
		batch->start = resolver->last_end;
	batch->end = resolver->last_end = MAX(tick->end, batch->start + 1);
	for (unsigned int i = 0; i < resolver->events->count; i++)
		batch->coverage[i] =
			(struct coverage){ tick->events[i].covered,
					   tick->events[i].lost + tick->events[i].skipped,
					   tick->events[i].extrapolated };
	return batch;
}

static void tend_shelf(const struct resolver_context *context)
{
	shelf_tick(context->shelf, clock_monotonic());
	if (shelf_is_short(context->shelf))
		problems_raise(
			context->problems, PROBLEM_NO_ROOM_FOR_TABLES, "max-disk",
			SPOILS_NAMES | SPOILS_STACKS,
			"Some names and callers are missing, because the tables of the running "
			"programs do not all fit on disk and have to be read again. Raise "
			"--max-disk, of which they may take an eighth if it is 64M or more.");
	else
		problems_clear(context->problems, PROBLEM_NO_ROOM_FOR_TABLES, "max-disk",
			       "there is room for programs' tables again");
}

static void follow_rate_of_stacks(struct resolver *resolver, const struct tick_message *tick)
{
	double seconds = MIN((double)tick->duration / NS_PER_S, 1);

	resolver->stacks_a_second +=
		(resolver->new_stacks - resolver->stacks_a_second * seconds) / 2;
	resolver->new_stacks = 0;
	if (resolver->stacks_a_second > MANY_STACKS && !resolver->sighted)
		resolver->sighted = g_new0(struct sighted_stack, SIGHTED_STACKS);
	else if (resolver->stacks_a_second < MANY_STACKS * 0.75)
		g_clear_pointer(&resolver->sighted, g_free);
}

/* The kubelet makes a container's link only after it has started. */
static void name_late_pods(struct resolver *resolver, struct batch *batch)
{
	batch->late_pods = pod_names_tick(resolver->pods, clock_monotonic());
	if (!batch->late_pods)
		return;
	HASH_FOR_EACH(struct announced_process, announced, iter, resolver->processes) {
		struct process *old = announced->process, named = *old;

		named.pod = g_hash_table_lookup(batch->late_pods, old->cgroup);
		if (pod_says_more(named.pod, old->pod)) {
			announced->process = process_create(&named);
			process_unref(old);
		}
	}
}

struct batch *resolver_tick(struct resolver *resolver, const struct tick_message *tick)
{
	const struct event_list *events = resolver->events;
	struct batch *batch = resolver->batch = begin_batch(resolver, tick);

	name_late_pods(resolver, batch);
	namer_begin_tick(resolver->namer);
	corrections_apply(&resolver->corrections, resolver->namer, batch);
	add_counts(resolver, batch);
	g_array_set_size(resolver->counts, 0);
	for (unsigned int i = 0; i < events->count; i++) {
		batch->coverage[i] = batch->coverage[event_list_origin(events, i)];
		if (event_is(&events->events[i], EVENT_MEMORY_WAIT))
			batch->coverage[i].lost += resolver->lost_accesses;
	}
	batch->stack_bytes = resolver->new_stack_bytes;
	resolver->lost_accesses = resolver->new_stack_bytes = 0;
	follow_rate_of_stacks(resolver, tick);
	mem_wait_tick(resolver->mem_wait, batch, tick->flags & (TICK_IS_LAST | TICK_WAS_ASKED_FOR),
		      add_wait, resolver);
	HASH_FOR_EACH(struct recorder, recorder, iter, resolver->recorders)
		recorder_tick(recorder);
	unwind_cache_tick(resolver->unwind, batch->samples->len);
	tend_shelf(resolver->context);
	namer_end_tick(resolver->namer, tick);
	cache_policy_tick(resolver->context->cache_policy, batch);
	if (tick->epoch != resolver->epoch)
		begin_epoch(resolver, tick->epoch);
	return g_steal_pointer(&resolver->batch);
}

struct recorder *resolver_begin_recording(struct resolver *resolver, uint32_t id, bool mem_wait)
{
	struct recorder *recorder = recorder_create(resolver->namer, id, mem_wait);

	g_hash_table_insert(resolver->recorders, ID_KEY(id), recorder);
	return recorder;
}

void resolver_end_recording(struct resolver *resolver, struct recorder *recorder)
{
	g_hash_table_remove(resolver->recorders, ID_KEY(recorder_id(recorder)));
}

bool resolver_is_busy(const struct resolver *resolver)
{
	return namer_is_busy(resolver->namer);
}

struct batch *resolver_finish(struct resolver *resolver)
{
	return resolver_tick(resolver,
			     &(struct tick_message){ .end = resolver->last_end ?: clock_wall(),
						     .epoch = resolver->epoch });
}

uint64_t resolver_unannounced(const struct resolver *resolver)
{
	return resolver->unannounced;
}

struct resolver *resolver_create(const struct resolver_context *context,
				 const struct event_list *events, uint64_t sequence, int proc)
{
	struct resolver *resolver = g_new0(struct resolver, 1);
	g_autofree char *boot_id = procfs_read(proc, "sys/kernel/random/boot_id");
	int mem_wait = event_list_find(events, EVENT_MEMORY_WAIT);

	resolver->events = events;
	resolver->context = context;
	resolver->sequence = sequence;
	for (const char *at = boot_id ?: ""; *at; at++)
		resolver->boot = hash_mix(resolver->boot, *at);
	resolver->namer = namer_create(context);
	resolver->unwind = unwind_cache_create(context, resolver->namer);
	resolver->pods = pod_names_create(context->container_logs, context->problems);
	if (mem_wait != NO_EVENT)
		resolver->mem_wait = mem_wait_create(context, resolver->namer, mem_wait);
	resolver->processes = id_table_create(announced_process_destroy);
	resolver->stacks = id_table_create((GDestroyNotify)raw_stack_unref);
	resolver->recorders = id_table_create((GDestroyNotify)recorder_destroy);
	resolver->counts = g_array_new(FALSE, FALSE, sizeof(struct count_entry));
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	mem_wait_destroy(resolver->mem_wait);
	corrections_clear(&resolver->corrections);
	g_hash_table_unref(resolver->processes);
	g_hash_table_unref(resolver->stacks);
	g_hash_table_unref(resolver->recorders);
	g_array_unref(resolver->counts);
	g_free(resolver->sighted);
	pod_names_destroy(resolver->pods);
	unwind_cache_destroy(resolver->unwind);
	namer_destroy(resolver->namer);
	g_free(resolver);
}
