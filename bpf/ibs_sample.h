/* Tells the IBS samples that are the wanted event from the rest. */
#pragma once

#include "bpf/state.h"

#include "bpf/shared/ibs.h" /* needs the kernel's types */

#if defined(__TARGET_ARCH_x86)
#define PF_VCPU 1

/* `registers` is the address of a union ibs_registers. */
__noinline int ibs_sample_matches(__u32 filter, __u64 registers)
{
	union ibs_registers copy = { 0 };

	/* IBS cannot exclude guests, and a guest's address would be named as the host's. */
	if (BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), flags) & PF_VCPU)
		return false;
	return !bpf_probe_read_kernel(&copy, sizeof(copy), (void *)registers) &&
	       ibs_matches(filter, &copy);
}

static __always_inline bool ibs_wants(struct bpf_perf_event_data *context, __u32 filter)
{
	struct bpf_perf_event_data_kern *kernel = (void *)context;

	return !filter ||
	       ibs_sample_matches(filter, (__u64)BPF_CORE_READ(kernel, data, raw, frag.data) +
						  IBS_REGISTERS_OFFSET);
}
#else
#define ibs_wants(context, filter) true
#endif
