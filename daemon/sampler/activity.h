/* The collector's side of bpf/activity.h, which counts each process's instructions and cycles. */
#pragma once

#include "model/event_list.h"

struct sampler;

/* Before the programs load, if they are to count. */
int activity_prepare(struct sampler *bpf, const struct event_list *events, int cpus);
/* After it. The skeleton keeps the link. */
int activity_start(struct sampler *bpf);

/* Gives BPF the counter of one of the two events on a CPU, or with -1 takes it away. */
int activity_lend_counter(struct sampler *bpf, unsigned int event, int cpu, int counter);
