/* Call-chain clustering, after Ottoni and Maher, "Optimizing Function Placement", CGO 2017. */
#include "analysis/call_order.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

#include "common/containers.h"

#define NONE UINT32_MAX
#define MAX_CHAIN_BYTES (1 << 20)
/* Two chains are not joined if that would make the hotter one much less dense. */
#define MAX_DILUTION 8

/* A function and, while it is the first of a chain, that chain. */
struct link {
	uint64_t size, weight;
	uint32_t first, next, last;
	uint32_t caller;
	uint64_t caller_weight, called_weight;
};

static double density(uint64_t weight, uint64_t size)
{
	return (double)weight / MAX(size, 1);
}

static int denser_first(const void *left, const void *right, void *context)
{
	const struct link *links = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	double a_density = density(links[a].weight, links[a].size);
	double b_density = density(links[b].weight, links[b].size);

	return COMPARE(b_density, a_density) ?: COMPARE(a, b);
}

static uint32_t chain_of(struct link *links, uint32_t function)
{
	while (links[function].first != function)
		function = links[function].first = links[links[function].first].first;
	return function;
}

static void join_caller(struct link *links, uint32_t function)
{
	struct link *callee = &links[function];
	struct link *chain;
	double joined;

	/* Where callers are many and none stands out, no place is better than another. */
	if (callee->caller == NONE || callee->caller_weight < callee->called_weight / 10)
		return;
	chain = &links[chain_of(links, callee->caller)];
	joined = density(chain->weight + callee->weight, chain->size + callee->size);
	if (chain == callee || chain->size + callee->size > MAX_CHAIN_BYTES ||
	    joined * MAX_DILUTION <
		    MAX(density(chain->weight, chain->size), density(callee->weight, callee->size)))
		return;
	links[chain->last].next = function;
	chain->last = callee->last;
	chain->size += callee->size;
	chain->weight += callee->weight;
	callee->first = chain->first;
}

uint32_t *call_order(const struct order_function *functions, size_t count,
		     const struct order_call *calls, size_t call_count)
{
	g_autofree struct link *links = g_new0(struct link, count + 1);
	g_autofree uint32_t *ranking = g_new(uint32_t, count + 1);
	uint32_t *order = g_new(uint32_t, count + 1);
	size_t placed = 0;

	for (uint32_t i = 0; i < count; i++) {
		links[i] = (struct link){ .size = functions[i].size,
					  .weight = functions[i].weight,
					  .first = i,
					  .next = NONE,
					  .last = i,
					  .caller = NONE };
		ranking[i] = i;
	}
	for (const struct order_call *call = calls; call < calls + call_count; call++) {
		struct link *callee = &links[call->callee];

		if (call->caller == call->callee)
			continue;
		callee->called_weight += call->weight;
		if (call->weight > callee->caller_weight) {
			callee->caller = call->caller;
			callee->caller_weight = call->weight;
		}
	}
	qsort_r(ranking, count, sizeof(*ranking), denser_first, links);
	for (size_t i = 0; i < count; i++)
		join_caller(links, ranking[i]);
	qsort_r(ranking, count, sizeof(*ranking), denser_first, links);
	for (size_t i = 0; i < count; i++)
		if (links[ranking[i]].first == ranking[i])
			for (uint32_t at = ranking[i]; at != NONE; at = links[at].next)
				order[placed++] = at;
	return order;
}
