/*
 * BPF reads the host's clocks, while a process in a time namespace has monotonic and boot clocks
 * of its own. The daemon keeps to its own, as its timers do, and converts here whatever time comes
 * from BPF or from a program. Any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How far a process's clocks are ahead of the host's. */
struct host_clock {
	int64_t monotonic_lead;
	int64_t boot_lead;
};

/* The caller's. It must have been forked since any unshare(), as every role but the first is. */
struct host_clock host_clock_read(int proc);

/* Between the host's monotonic clock and ours. */
int64_t host_clock_to_own(const struct host_clock *clock, int64_t host_time);
int64_t host_clock_from_own(const struct host_clock *clock, int64_t own_time);

/* A process's start as BPF gives it: on the wall clock, and as /proc/PID/stat shows it to us. */
int64_t host_clock_start_on_wall(const struct host_clock *clock, uint64_t started);
uint64_t host_clock_start_in_ticks(const struct host_clock *clock, uint64_t started);

/* How far the monotonic clock of the task with this /proc directory is ahead of ours, if known. */
bool host_clock_lead_of(int proc, int task, int64_t *lead);
