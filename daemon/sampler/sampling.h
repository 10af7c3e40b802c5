/* The loaded BPF programs and their maps. */
#pragma once

#include "bpf/shared/mem_wait/site_record.h"
#include "common/error.h"
#include "ipc/messages.h"
#include "ipc/outbox.h"
#include "sampler/event_plan.h"

struct sampling;
struct sampler; /* the generated skeleton */

/*
 * Records and counts go to `outbox`, which must outlive the result. Events whose BPF code the
 * kernel refuses are taken out of `plan`.
 */
int sampling_create(struct sampling **sampling, const struct config *config,
		    struct event_plan *plan, int proc, struct outbox *outbox, struct error *error);
void sampling_destroy(struct sampling *sampling);

/* Returns a descriptor for the folder that only-cgroup names. Any thread. */
int sampling_open_cgroup(const char *path, struct error *error);
/* Samples the cgroup that is at `path` now: restarting a service makes its cgroup anew. */
int sampling_follow_cgroup(struct sampling *sampling, const char *path, struct error *error);

struct sampler *sampling_skeleton(const struct sampling *sampling);
struct control *sampling_control(const struct sampling *sampling);
int sampling_collector_ring(const struct sampling *sampling);
int sampling_opener_ring(const struct sampling *sampling);
/* Every CPU that could ever be online has a lower number. */
int sampling_cpu_count(const struct sampling *sampling);
bool sampling_kernel_is_hidden(const struct sampling *sampling);
/* False with --stacks off, and if the kernel would not load that part. */
bool sampling_has_stacks(const struct sampling *sampling);
bool sampling_can_record(const struct sampling *sampling);
/* Which optional parts the kernel would not load, and why; NULL if it took them all. */
const char *sampling_refused_parts(const struct sampling *sampling);
/* The highest --rate that the maps have room for. */
unsigned int sampling_fastest_rate(const struct sampling *sampling);
/* The kernel memory that the maps and programs hold. */
uint64_t sampling_bytes(const struct sampling *sampling, int proc);

/* Returns the link's descriptor, or fails with errno set. */
int sampling_attach(struct sampling *sampling, int perf_event, unsigned int event);
/* Gives bpf/activity.h a CPU's counter of cycles or instructions, or with -1 takes it away. */
int sampling_set_activity_counter(struct sampling *sampling, unsigned int event, int cpu, int fd);
/* These two are for any thread. The losses are running totals, by `enum recorded_event`. */
int sampling_attach_recording(struct sampling *sampling, int perf_event, uint64_t cookie);
const volatile __u64 *sampling_recording_losses(const struct sampling *sampling, uint32_t id);
/* Indexed by CPU, and good until the next call. */
const struct event_totals *sampling_totals(struct sampling *sampling, unsigned int event);

/* Passes the ring's records on. Returns whether one reported a burst of samples. */
bool sampling_drain_records(struct sampling *sampling);
/* What to multiply the values of an event's counts from one CPU by. */
typedef double (*count_scaler)(const void *context, unsigned int event, unsigned int cpu);
/* Passes on every count so far, after the records that they need. Sets the tick's epochs. */
void sampling_drain_counts(struct sampling *sampling, count_scaler scaler, const void *context,
			   struct tick_message *tick);

void sampling_forget_file(struct sampling *sampling, uint64_t id);
/* False if the request is not one that the server would make. */
bool sampling_load_recipe(struct sampling *sampling, const struct site_recipe_message *message);
