/* An order for hot functions that puts each behind its likeliest caller, and the densest first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct order_function {
	uint64_t size; /* in bytes */
	uint64_t weight; /* of its own samples */
};

/* The caller and callee are indexes of functions. A pair appears at most once. */
struct order_call {
	uint32_t caller, callee;
	uint64_t weight;
};

/* The indexes of all the functions, in their new order. The caller frees them. */
uint32_t *call_order(const struct order_function *functions, size_t count,
		     const struct order_call *calls, size_t call_count);
