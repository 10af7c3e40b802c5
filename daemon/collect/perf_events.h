/* The perf events of a plan, on every CPU, with the sampling program attached. */
#pragma once

#include "collect/event_plan.h"
#include "collect/sampling.h"
#include "ipc/messages.h"

struct perf_events;

/* Opens `event` on one CPU and closes it. -EOPNOTSUPP if the host lacks it. */
int perf_event_try(struct pmu_event *event, struct error *error);

/* Sampling starts here. `plan` and `sampling` must outlive the result. */
int perf_events_create(struct perf_events **events, const struct event_plan *plan,
		       struct sampling *sampling, unsigned int rate, struct error *error);
void perf_events_destroy(struct perf_events *events);

uint64_t perf_events_period(const struct perf_events *events, unsigned int index);
void perf_events_stop(struct perf_events *events);
/* After a burst: lengthens the periods that are too short. */
void perf_events_calm(struct perf_events *events);
/* Retunes, and fills in what happened to each event since the last tick. */
void perf_events_tick(struct perf_events *events, struct tick_message *tick);
