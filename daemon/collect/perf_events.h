/* The perf events of a plan, kept open on whichever CPUs are online, with BPF attached. */
#pragma once

#include "ipc/messages.h"
#include "sampler/event_plan.h"
#include "sampler/sampling.h"

struct perf_events;

/* Sampling starts here. The arguments must outlive the result. */
int perf_events_create(struct perf_events **events, const struct event_plan *plan,
		       struct sampling *sampling, const struct config *config, int proc,
		       struct error *error);
void perf_events_destroy(struct perf_events *events);

uint64_t perf_events_period(const struct perf_events *events, unsigned int index);
/* Of the sampled events: whether any has a fixed period, and whether any has not. */
bool perf_events_any_is_fixed(const struct perf_events *events);
bool perf_events_any_follows_rate(const struct perf_events *events);
/* BPF's time on all their interrupts, up to the last tick. */
int64_t perf_events_bpf_time(const struct perf_events *events);

/* The maps keep their size: see `fastest_rate` in struct sampling. */
void perf_events_set_rate(struct perf_events *events, unsigned int rate);
/* Every event is closed from the next tick to the first one after `duration`, which may be 0. */
void perf_events_pause(struct perf_events *events, int64_t duration);
/* Each tick does this, but a burst of samples cannot wait for one. */
void perf_events_retune(struct perf_events *events);
/*
 * Gives the timers new random periods when that is due, so that they do not stay in phase with a
 * periodic program. Returns the time until it is next due, which only a tick can shorten.
 */
int64_t perf_events_vary(struct perf_events *events);

/* Given a tick's `duration` and `flags`, fills in the rest. Follows hotplug, and retunes. */
void perf_events_tick(struct perf_events *events, struct tick_message *tick);
/* A count_scaler (sampling.h) for the counts of the last tick. */
double perf_events_scale(const void *events, unsigned int event, unsigned int cpu);
