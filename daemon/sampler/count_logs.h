/* The collector's end of the logs in which each CPU puts its samples, one by one. */
#pragma once

#include <glib.h>

#include "bpf/shared/samples.h"
#include "ipc/messages.h"

/* Starts as zeros. */
struct count_logs {
	struct logged_count *slots; /* COUNT_LOG_SIZE for each CPU, shared with BPF */
	uint32_t *taken; /* so far, by CPU */
	int cpu_count;
};

/* `map` is the descriptor of BPF's `count_logs`. Fails with errno set. */
int count_logs_open(struct count_logs *logs, int map, int cpu_count);
void count_logs_close(struct count_logs *logs);

/* Empties the logs into a new array of `struct count_entry`, which has each key once. */
GArray *count_logs_take(struct count_logs *logs);
