/*
 * Which runs (bpf/activity.h) to measure, and which readings are plausible. Compiles for BPF and
 * for the host.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define MAX_CYCLES_A_NS 10
#define MAX_INSTRUCTIONS_A_NS 100

/* The `nth` run since a sample is measured with a chance of 1 in this, and stands for as many. */
static inline __u32 run_odds(__u32 nth, bool in_virtual_machine)
{
	/* In a virtual machine, each reading of a counter exits to the hypervisor. */
	if (in_virtual_machine)
		return nth <= 1 ? 1 : 2 * nth - 2;
	return nth <= 8 ? 1 : 1 + (nth - 8) / 2;
}

/*
 * Rejects impossible readings. A counter stops while it is multiplexed out, and restarts from zero
 * when reopened. An NMI that reads one while it is being scheduled in also gets the value that the
 * previous event left in the register.
 */
static inline bool run_is_sound(__u64 instructions, __u64 cycles, __u64 ns)
{
	return cycles && (__s64)ns > 0 && cycles / MAX_CYCLES_A_NS <= ns &&
	       instructions / MAX_INSTRUCTIONS_A_NS <= ns;
}
