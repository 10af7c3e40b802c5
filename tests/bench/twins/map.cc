/*
 * libstdc++: a std::map of settings, by string, for each tenant. The trees are alike and the hot
 * keys are one tenant's, so the tail takes the very same branches. One large tree would not do
 * that.
 */
#include <map>
#include <string>
#include <vector>

#include "twin.h"

#define TENANTS 2048
#define SETTINGS 512

static std::vector<std::map<std::string, std::string>> tenants(TENANTS);

static std::string setting(uint32_t key)
{
	return "service.option." + std::to_string(1000 + key % SETTINGS);
}

static struct draw build(void)
{
	for (auto &settings : tenants)
		for (uint32_t i = 0; i < SETTINGS; i++)
			settings[setting(i * SCATTERED)] = "a value that is too long to be inline";
	return { .keys = TENANTS * SETTINGS, .hot_keys = SETTINGS, .step = 1, .tail = 2 };
}

static uint64_t look_up(uint32_t key)
{
	return tenants[key / SETTINGS % TENANTS].at(setting(key)).find('g');
}
