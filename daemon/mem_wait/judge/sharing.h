/* Which threads use which bytes of the cache lines that several of them use. Event-loop only. */
#pragma once

#include <stdbool.h>

#include "bpf/shared/mem_wait/access_record.h"
#include "model/diagnosis.h"

#define SHARING_MAX_LINES 2048
#define SHARING_TICKS 30

struct sharing;

/* One thread's use of some bytes of a line, at one instruction. */
struct line_use {
	uint64_t thread;
	uint64_t site; /* the caller's id for the instruction */
	char thread_name[COMM_SIZE];
	uint32_t first_tick;
	uint32_t tick; /* when it was last seen */
	uint32_t count;
	uint32_t cpu;
	uint8_t offset;
	uint8_t width;
	uint8_t use; /* enum data_use */
};

struct contention {
	enum cause cause; /* unsure while too little has been seen to tell false from true */
	float readers_ns; /* how slow the line has lately been for rivals that only read it */
	unsigned int count;
	struct line_use uses[MAX_SHARERS]; /* the one asked about, and then its busiest rivals */
};

struct sharing *sharing_create(void);
void sharing_destroy(struct sharing *sharing);

/* `use->tick` is now. Its first tick and count are ignored. */
void sharing_add(struct sharing *sharing, uint64_t position, const struct line_use *use);
/* For a probe of a line that its thread only read. */
void sharing_add_reading(struct sharing *sharing, uint64_t position, int ns);
/* False unless another thread keeps using this use's line, and one of the two writes. */
bool sharing_find(const struct sharing *sharing, uint64_t position, const struct line_use *use,
		  struct contention *contention);
/* Forgets the lines that have not been used for SHARING_TICKS. */
void sharing_expire(struct sharing *sharing, uint32_t tick);
