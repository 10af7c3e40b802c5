/* Which design of core a CPU id stands for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Bits, so that a row of a table can apply to several. Cores of one kind share their encodings. */
enum core_kind {
	CORE_SKYLAKE = 1 << 0,
	CORE_SUNNY_COVE = 1 << 1,
	CORE_GOLDEN_COVE = 1 << 2,
	CORE_REDWOOD_COVE = 1 << 3,
	CORE_GRACEMONT = 1 << 4,
	CORE_CRESTMONT = 1 << 5,
	CORE_SIERRA_FOREST = 1 << 6,
	CORE_OTHER_INTEL = 1 << 7,
	CORE_ZEN2 = 1 << 8,
	CORE_ZEN3 = 1 << 9,
	CORE_ZEN4 = 1 << 10,
	CORE_ZEN5 = 1 << 11,
	CORE_OTHER_AMD = 1 << 12,
	CORE_N1 = 1 << 13,
	CORE_V1 = 1 << 14,
	CORE_N2 = 1 << 15,
	CORE_V2 = 1 << 16,
	CORE_N3 = 1 << 17,
	CORE_V3 = 1 << 18,
	CORE_MORELLO = 1 << 19,
	CORE_OTHER_ARM = 1 << 20,
	CORE_OTHER = 1 << 21,
};

#define CORES_INTEL_BIG (CORE_SKYLAKE | CORE_SUNNY_COVE | CORE_GOLDEN_COVE | CORE_REDWOOD_COVE)
#define CORES_INTEL_SMALL (CORE_GRACEMONT | CORE_CRESTMONT | CORE_SIERRA_FOREST)
#define CORES_INTEL (CORES_INTEL_BIG | CORES_INTEL_SMALL)
#define CORES_ZEN (CORE_ZEN2 | CORE_ZEN3 | CORE_ZEN4 | CORE_ZEN5)
#define CORES_ARM_SLOTS (CORE_V1 | CORE_N2 | CORE_V2 | CORE_N3 | CORE_V3)
#define CORES_ARM (CORE_N1 | CORE_MORELLO | CORES_ARM_SLOTS)
#define CORES_ANY_ARM (CORES_ARM | CORE_OTHER_ARM)
#define CORES_UNKNOWN (CORE_OTHER_INTEL | CORE_OTHER_AMD | CORE_OTHER_ARM | CORE_OTHER)

struct cpu_model {
	char id[48]; /* as perf spells it, less an x86 stepping */
	const char *name; /* NULL if unknown */
	uint32_t kind;
	uint32_t small_kind; /* of a hybrid's efficiency cores; else 0 */
	bool server; /* Intel: it has the events that tell one socket's memory from another's */
	unsigned int revision; /* Arm: r1p2 is 0x12 */
};

/* False if `id` is neither spelled as perf would nor a model's name. Unknown models are valid. */
bool cpu_identify(const char *id, struct cpu_model *model);
