/*
 * AMD's instruction-based sampling picks ops or fetches, hit or miss, and describes each in a few
 * registers. These pure functions say whether a sample is the event that was asked for. They are
 * shared by BPF and user space.
 */
#pragma once

/* A BPF program has these from its own header of kernel types. */
#ifndef __bpf__
#include <linux/types.h>
#include <stdbool.h>
#endif

enum ibs_filter {
	IBS_NONE, /* not an IBS event */
	IBS_OP_ANY,
	IBS_OP_LOAD,
	IBS_OP_STORE,
	IBS_OP_L1D_MISS,
	IBS_OP_L2_MISS,
	IBS_OP_L3_MISS_ZEN2, /* Zen 4 renumbered the data sources */
	IBS_OP_L3_MISS_ZEN4,
	IBS_OP_PEER_CACHE_ZEN2,
	IBS_OP_PEER_CACHE_ZEN4,
	IBS_OP_DTLB_MISS,
	IBS_FETCH_ANY,
	IBS_FETCH_L1I_MISS,
	IBS_FETCH_ITLB_MISS,
};

/* A sample's raw data is 32 bits of capabilities, then one of these, unaligned. */
#define IBS_REGISTERS_OFFSET 4

union ibs_registers {
	struct {
		__u64 control;
		__u64 rip;
		__u64 data;
		__u64 data2;
		__u64 data3;
		__u64 address;
	} op;
	struct {
		__u64 control;
		__u64 address;
	} fetch;
};

#define IBS_DATA_RIP_INVALID (1ULL << 38)

#define IBS_DATA3_LOAD (1ULL << 0)
#define IBS_DATA3_STORE (1ULL << 1)
#define IBS_DATA3_L2_DTLB_MISS (1ULL << 3)
#define IBS_DATA3_L1D_MISS (1ULL << 7)
#define IBS_DATA3_UNCACHEABLE (1ULL << 14)
#define IBS_DATA3_JOINED_MISS (1ULL << 16)
#define IBS_DATA3_L2_MISS (1ULL << 20)
#define IBS_DATA3_PREFETCH (1ULL << 21)

#define IBS_FETCH_COMPLETED (1ULL << 50)
#define IBS_FETCH_MISSED_L1I (1ULL << 51)
#define IBS_FETCH_MISSED_L2_ITLB (1ULL << 56)

/* Sets of data sources, a bit for each. DRAM is 3 and I/O is 7 in both numberings. */
#define IBS_PEER_CACHES_ZEN2 (1U << 4)
#define IBS_BEYOND_L3_ZEN2 (IBS_PEER_CACHES_ZEN2 | 1U << 3 | 1U << 7)
#define IBS_PEER_CACHES_ZEN4 (1U << 2 | 1U << 5)
#define IBS_BEYOND_L3_ZEN4 (IBS_PEER_CACHES_ZEN4 | 1U << 3 | 1U << 6 | 1U << 7 | 1U << 8)

static inline bool ibs_is_fetch(__u32 filter)
{
	return filter >= IBS_FETCH_ANY;
}

static inline bool ibs_is_load(__u64 data3)
{
	return (data3 & (IBS_DATA3_LOAD | IBS_DATA3_PREFETCH)) == IBS_DATA3_LOAD;
}

/*
 * A load that started a fill. One that joined a fill under way is not another miss; leaving it and
 * prefetches out also avoids Zen 3's erratum 1293, which voids their source and L2 bits.
 */
static inline bool ibs_load_missed(__u64 data3)
{
	return ibs_is_load(data3) && (data3 & IBS_DATA3_L1D_MISS) &&
	       !(data3 & (IBS_DATA3_UNCACHEABLE | IBS_DATA3_JOINED_MISS));
}

static inline bool ibs_filled_from(const union ibs_registers *registers, __u32 sources, bool zen4)
{
	__u32 source = registers->op.data2 & 7;

	if (zen4)
		source |= (registers->op.data2 >> 6 & 3) << 3;
	return ibs_load_missed(registers->op.data3) && (sources >> source & 1);
}

static inline bool ibs_op_matches(__u32 filter, const union ibs_registers *registers)
{
	__u64 data3 = registers->op.data3;

	switch (filter) {
	case IBS_OP_LOAD:
		return ibs_is_load(data3);
	case IBS_OP_STORE:
		return data3 & IBS_DATA3_STORE;
	case IBS_OP_L1D_MISS:
		return ibs_load_missed(data3);
	case IBS_OP_L2_MISS:
		return ibs_load_missed(data3) && (data3 & IBS_DATA3_L2_MISS);
	case IBS_OP_L3_MISS_ZEN2:
		return ibs_filled_from(registers, IBS_BEYOND_L3_ZEN2, false);
	case IBS_OP_L3_MISS_ZEN4:
		return ibs_filled_from(registers, IBS_BEYOND_L3_ZEN4, true);
	case IBS_OP_PEER_CACHE_ZEN2:
		return ibs_filled_from(registers, IBS_PEER_CACHES_ZEN2, false);
	case IBS_OP_PEER_CACHE_ZEN4:
		return ibs_filled_from(registers, IBS_PEER_CACHES_ZEN4, true);
	case IBS_OP_DTLB_MISS:
		return (ibs_is_load(data3) || (data3 & IBS_DATA3_STORE)) &&
		       (data3 & IBS_DATA3_L2_DTLB_MISS);
	default:
		return true;
	}
}

/* Whether to keep the sample. A kept one stands for a period's worth of the event. */
static inline bool ibs_matches(__u32 filter, const union ibs_registers *registers)
{
	__u64 control = registers->fetch.control;

	switch (filter) {
	case IBS_NONE:
	case IBS_FETCH_ANY:
		return true;
	case IBS_FETCH_L1I_MISS:
		return (control & IBS_FETCH_COMPLETED) && (control & IBS_FETCH_MISSED_L1I);
	case IBS_FETCH_ITLB_MISS:
		return (control & IBS_FETCH_COMPLETED) && (control & IBS_FETCH_MISSED_L2_ITLB);
	default:
		/* Without its own address the op would be charged to the interrupted one. */
		return !(registers->op.data & IBS_DATA_RIP_INVALID) &&
		       ibs_op_matches(filter, registers);
	}
}
