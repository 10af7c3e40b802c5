/* libstdc++: an unordered_map of products, by string. */
#include <numeric>
#include <string>
#include <unordered_map>
#include <vector>

#include "twin.h"

#define KEYS (1 << 20)

struct product {
	std::string maker;
	std::vector<int> stock;
};

static std::unordered_map<std::string, product> catalogue;

static std::string article(uint32_t key)
{
	return "catalogue/article/" + std::to_string(key);
}

NAMED static uint64_t in_stock(const product &item)
{
	return std::accumulate(item.stock.begin(), item.stock.end(), 0);
}

static struct draw build(void)
{
	for (uint32_t key = FIRST_KEY; key < FIRST_KEY + KEYS; key++)
		catalogue[article(key)] = { "the maker of this article", std::vector<int>(12, 1) };
	return { .keys = KEYS, .hot_keys = 128, .step = SCATTERED, .tail = 1 };
}

static uint64_t look_up(uint32_t key)
{
	const product &item = catalogue.at(article(key));

	return in_stock(item) + item.maker.find('r');
}
