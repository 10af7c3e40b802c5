/* What BPF tells the server of a sample that was at an access to data. */
#pragma once

#include "bpf/shared/mem_wait/recipe.h"
#include "bpf/shared/samples.h"

#define PROBES_AT_ONCE 4
#define PROBE_QUEUES_A_CPU 32
#define MIN_PROBE_QUEUES 128
/* In place of a time, for a read that was not made or that failed. */
#define NOT_TIMED (-32768)
/* A reading this slow is seldom noise: the line was not in the private cache. */
#define SLOW_NS 25
/* No cache on the chip is this slow, unless another core has to give the line up. */
#define DISTANT_NS 60

enum probe_flag {
	PROBE_IN_CONTEXT = 1 << 0, /* the thread was in the same code as when it used the line */
	PROBE_TLB_WARMED = 1 << 1,
	PROBE_TO_BE_REPEATED = 1 << 2, /* a second may follow, under the same serial number */
	PROBE_REPEATED = 1 << 3, /* it is that second one */
};

/* How long it took to read the line of one of the thread's earlier accesses. */
struct probe_result {
	__u32 serial; /* of that access */
	__s16 ns; /* beyond the time for a cached line, so it may be negative */
	__u16 flags;
};

enum access_flag {
	ACCESS_QUEUED = 1 << 0, /* a probe of its line may follow in a later record */
	ACCESS_UNTIMED = 1 << 1, /* no access of its kind is ever probed */
	ACCESS_OF_HARDWARE = 1 << 2, /* a precise event gave its address */
	ACCESS_IN_FILE = 1 << 3, /* these are about its mapping */
	ACCESS_IN_HUGETLB = 1 << 4,
	ACCESS_HUGE_ADVISED = 1 << 5,
	ACCESS_HUGE_REFUSED = 1 << 6,
};

/* The id is the recording's, or 0. */
struct access_record {
	struct record head;
	struct count_key key;
	__u64 weight;
	__u64 time; /* on the monotonic clock */
	__u64 thread; /* an id; with `serial` it names this access */
	/*
	 * The address plus a secret number of pages. The secret differs for each process and each
	 * shared file, so two positions are equal only if they are the same memory.
	 */
	__u64 position;
	__u32 serial;
	__u32 tid; /* in a recording, as in struct sample_record */
	__u32 cpu;
	__u32 lost_before; /* records of the timer on this CPU that did not fit the ring */
	__s32 stride;
	__u32 rounds_left; /* in a loop with a stride, if it is counted; else 0 */
	struct access_shape shape;
	__u8 flags;
	__u8 probe_count;
	/*
	 * Lines that were read at the moment of the sample, timed as in struct probe_result. Each
	 * is a few lines away. But in a loop with a stride, the one ahead is beyond any prefetcher.
	 */
	__s16 behind_ns;
	__s16 ahead_ns;
	/* From the hardware, or 0. */
	__u32 latency_cycles;
	__u64 data_source; /* union perf_mem_data_src */
	char thread_name[COMM_SIZE];
	struct probe_result probes[PROBES_AT_ONCE];
};
