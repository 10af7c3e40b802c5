/* Prices random orders from a 256 MiB table. -DPREFETCH asks for each price some orders ahead. */
#include <stdint.h>
#include <stdlib.h>

#define ITEMS (1u << 25)
#define ORDERS 12000000u
#define AHEAD 8
#define APART __attribute__((noinline))

static uint64_t *prices;

static uint32_t item_of(uint32_t order)
{
	return (order * 0x9e3779b97f4a7c15 >> 20) % ITEMS;
}

APART static uint64_t price_of(uint32_t order)
{
#ifdef PREFETCH
	__builtin_prefetch(&prices[item_of(order + AHEAD)]);
#endif
	return prices[item_of(order)];
}

APART static uint64_t sign(uint64_t amount)
{
	for (int round = 0; round < 40; round++)
		amount = (amount ^ amount >> 29) * 0xbf58476d1ce4e5b9;
	return amount;
}

APART static uint64_t bill(uint64_t total)
{
	for (uint32_t order = 0; order < ORDERS; order++)
		total = sign(total + price_of(order));
	return total;
}

APART static uint64_t audit(uint64_t total)
{
	for (uint32_t order = 0; order < ORDERS / 4; order++)
		total = sign(total - price_of(order));
	return total;
}

int main(void)
{
	prices = malloc(ITEMS * sizeof(*prices));
	if (!prices)
		return 1;
	for (uint32_t item = 0; item < ITEMS; item++)
		prices[item] = item;
	return audit(bill(prices[1])) == 0;
}
