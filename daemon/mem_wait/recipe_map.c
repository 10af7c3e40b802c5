#include "mem_wait/recipe_map.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "mem_wait/recipe.h"

static uint32_t choose_slot(const struct recipe_map *map, uint64_t site)
{
	uint32_t oldest = recipe_slot(site, 0);

	for (int choice = 0; choice < RECIPE_CHOICES; choice++) {
		uint32_t slot = recipe_slot(site, choice);

		if (map->slots[slot].site == site)
			return slot;
		if (map->slots[slot].added_as < map->slots[oldest].added_as)
			oldest = slot;
	}
	return oldest;
}

bool recipe_map_add(struct recipe_map *map, const struct site_recipe_message *message)
{
	struct site_recipe_message unnamed = { .recipe = message->recipe };
	uint32_t slot = choose_slot(map, message->site);

	if (!map->recipes || !recipe_is_valid(&message->recipe))
		return false;
	if (map->slots[slot].site == message->site)
		return true;
	/*
	 * BPF must not find the site beside a part of the old recipe. A site that loses its slot is
	 * announced again if it is still hot.
	 */
	bpf_map_update_elem(bpf_map__fd(map->recipes), &slot, &unnamed, BPF_ANY);
	bpf_map_update_elem(bpf_map__fd(map->recipes), &slot, message, BPF_ANY);
	map->slots[slot].site = message->site;
	map->slots[slot].added_as = ++map->count;
	return true;
}
