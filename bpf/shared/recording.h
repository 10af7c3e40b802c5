/* A recording's samples keep their times, so each is a record of its own rather than a count. */
#pragma once

#include "bpf/shared/samples.h"

/* The ids of recordings that run at one time differ in their remainder by this. */
#define RECORDING_SLOTS 8

enum recorded_event {
	RECORDED_CLOCK,
	RECORDED_CHOSEN,
	RECORDED_EVENTS,
};

/* The event's own type would not tell hardware, since newer kernels give cpu-clock a new one. */
#define RECORDING_COOKIE(id, event, is_hardware, branch_stack, ibs_filter) \
	((__u64)(id) << 32 | (ibs_filter) << 8 | (is_hardware) << 2 | (branch_stack) << 1 | (event))
#define COOKIE_RECORDING(cookie) ((cookie) >> 32)
#define COOKIE_EVENT(cookie) ((cookie)&1)
#define COOKIE_BRANCH_STACK(cookie) ((cookie) >> 1 & 1)
#define COOKIE_IS_HARDWARE(cookie) ((cookie) >> 2 & 1)
#define COOKIE_IBS_FILTER(cookie) ((cookie) >> 8 & 0xff)

/* Its id is the recording's, and the key's event a `recorded_event`. */
struct sample_record {
	struct record head;
	struct count_key key;
	__u64 weight;
	__u64 time; /* on the monotonic clock */
	__u32 tid;
	__u32 cpu;
};
