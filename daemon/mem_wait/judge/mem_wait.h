/* The resolver's part of mem-wait: from BPF's records and the timer's samples to the event's. */
#pragma once

#include "bpf/shared/site_record.h"
#include "names/corrections.h"

struct mem_wait;

/* `event` is mem-wait's index. The rest must outlive the result. */
struct mem_wait *mem_wait_create(const struct resolver_context *shared, struct namer *namer,
				 struct corrections *corrections, uint32_t event);
void mem_wait_destroy(struct mem_wait *mem_wait);

void mem_wait_take_site(struct mem_wait *mem_wait, const struct site_record *record);
void mem_wait_take_evidence(struct mem_wait *mem_wait, const struct process *process,
			    const struct evidence_record *record);
void mem_wait_take_sample(struct mem_wait *mem_wait, const struct raw_sample *timer_sample);
/* Adds to `batch` the waits that have been judged since the last tick. */
void mem_wait_tick(struct mem_wait *mem_wait, const struct tick_message *tick, struct batch *batch);
