/* What the daemon itself uses. Any thread. */
#pragma once

#include "query/query.h"

struct own_cost {
	double cpu_seconds; /* of its processes; time in BPF is charged to whatever was sampled */
	uint64_t memory_bytes; /* BPF maps included */
};

struct own_cost own_cost_measure(int proc, const struct health *health);
