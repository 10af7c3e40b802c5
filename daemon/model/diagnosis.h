/*
 * Why an access to memory waited, with the evidence. It holds no address. None changes once made,
 * and each is counted by reference (model_ref()), so any thread may share them.
 */
#pragma once

#include "bpf/shared/samples.h"
#include "model/code.h"

/* The numbers of these five are stored. 0 always means that it is not known. */
enum cause {
	CAUSE_UNSURE,
	CAUSE_CAPACITY, /* the data does not fit the private cache */
	CAUSE_CONFLICT, /* it would fit, but its stride puts it in a few sets */
	CAUSE_TLB, /* its lines are cached, but it lies on too many pages */
	CAUSE_BANDWIDTH, /* a scan or a copy asks for lines faster than they come */
	CAUSE_FALSE_SHARING, /* another thread writes other bytes of the line */
	CAUSE_TRUE_SHARING, /* another thread writes the same bytes */
	CAUSES,
};

/* Where the lines came from. */
enum level {
	LEVEL_UNSURE,
	LEVEL_SHARED_CACHE,
	LEVEL_MEMORY,
	LEVEL_OTHER_CORE,
	LEVELS,
};

enum data_use {
	USE_UNKNOWN,
	USE_LOAD,
	USE_STORE, /* it may read too, as an increment does */
	USE_ATOMIC,
	DATA_USES,
};

enum chaining {
	CHAINING_UNKNOWN,
	CHAINING_DEPENDENT, /* each address comes from the last load's value */
	CHAINING_INDEPENDENT,
	CHAININGS,
};

enum huge_pages {
	HUGE_PAGES_UNKNOWN,
	HUGE_PAGES_OFF,
	HUGE_PAGES_ALLOWED, /* transparent ones, which the kernel may or may not have given */
	HUGE_PAGES_ON,
	HUGE_PAGE_STATES,
};

#define MAX_SHARERS 6

/* One thread's use of a contended line, at one instruction. */
struct sharer {
	char thread[COMM_SIZE]; /* its name, which several threads may have */
	struct frame frame; /* the instruction, as in a sample of mem-wait */
	uint8_t use; /* enum data_use */
	uint8_t line_offset;
	uint8_t width;
};

/* A figure that is not known is 0. Those that vary are rounded, so that equal ones recur. */
struct diagnosis {
	uint8_t cause;
	uint8_t level;
	uint8_t use;
	uint8_t chaining;
	uint8_t huge_pages;
	uint8_t sharer_count;
	uint32_t latency_ns; /* beyond that of a line in the first cache */
	uint64_t page_size;
	uint64_t working_set; /* bytes in the cache lines that the instruction uses */
	uint64_t span; /* bytes of memory that those lines are spread over */
	int64_t stride; /* bytes from one address to the next, or that all lie a multiple of apart
			 */
	struct sharer sharers[MAX_SHARERS]; /* the first is the instruction that waited */
};

/* It takes references to the sharers' symbols. */
struct diagnosis *diagnosis_create(const struct diagnosis *model);
/* Takes NULL. */
void diagnosis_unref(struct diagnosis *diagnosis);
DEFINE_AUTO(diagnosis, diagnosis_unref)

/* As the interface spells them; NULL for 0. */
const char *cause_name(enum cause cause);
const char *level_name(enum level level);

/* Whether it knows more than a cause and a level. */
bool diagnosis_has_evidence(const struct diagnosis *diagnosis);
/* Equal for equal diagnoses, even if their symbols are distinct objects. It is never stored. */
uint64_t diagnosis_hash(const struct diagnosis *diagnosis);
