/*
 * A recording, as the server asks it of the collector. MESSAGE_RECORD carries a recording_request
 * and the same two descriptors as MESSAGE_COUNT (ipc/counting.h). The collector sends a
 * recording_news down the new socket when sampling begins and another when it ends, which it does
 * when the server shuts its end. The samples come with BPF's other records.
 */
#pragma once

#include "bpf/shared/recording.h"
#include "common/clock.h"
#include "common/error.h"
#include "model/event.h"

#define RECORDING_MAX_RATE 10000
#define RECORDING_MAX_DURATION (600 * NS_PER_S)

struct recording_request {
	uint32_t id;
	int32_t pid; /* as the caller numbers it */
	uint32_t rate;
	uint8_t on_exec;
	uint8_t branch_stack; /* take callers from the CPU's record of calls */
	int64_t duration;
	char event[256]; /* sampled beside cpu-clock; "" for none */
};

enum recording_stage {
	RECORDING_FAILED,
	RECORDING_BEGAN,
	RECORDING_TARGET_EXITED,
	RECORDING_TIME_IS_UP,
	RECORDING_STOPPED,
};

struct recording_news {
	uint32_t stage;
	int32_t failure; /* an errno */
	struct error error;
	int64_t time; /* on the wall clock */
	struct event events[RECORDED_EVENTS];
	bool may_miss_threads;
	/* At the end */
	double scales[RECORDED_EVENTS]; /* for the time that an event was waiting for a counter */
	uint64_t lost[RECORDED_EVENTS];
};
