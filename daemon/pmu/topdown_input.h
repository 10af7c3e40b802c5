/* The quantities that the top-down formulas are written in. Private to this folder. */
#pragma once

enum topdown_input {
	IN_SLOTS,
	IN_CYCLES,

	/* In slots */
	IN_FRONTEND,
	IN_BACKEND,
	IN_RETIRED,
	IN_BAD_SPECULATION,
	IN_ISSUED,
	IN_STALLED,
	IN_DROPPED,
	IN_SMT,
	IN_FETCH_LATENCY,
	IN_MISPREDICTED,
	IN_MEMORY,
	IN_HEAVY,

	/* In cycles */
	IN_NOTHING_FETCHED,
	IN_RECOVERY,
	IN_FLUSH,
	IN_STALLS,
	IN_MEMORY_STALLS,
	IN_STORE_STALLS,
	IN_FETCH_STALLS,
	IN_FETCH_MEMORY_STALLS,
	IN_ONE_PORT,
	IN_TWO_PORTS,
	IN_ALONE, /* with the sibling thread halted, in the same ticks as IN_REFERENCE */
	IN_REFERENCE,

	/* In occurrences */
	IN_MISPREDICTS,
	IN_MACHINE_CLEARS,
	IN_ALL_CLEARS,
	IN_COUNT,
};
