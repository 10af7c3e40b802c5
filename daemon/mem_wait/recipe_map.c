#include "mem_wait/recipe_map.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "mem_wait/recipe.h"

bool recipe_map_add(struct recipe_map *map, const struct site_recipe_message *message)
{
	uint64_t *slot = &map->order[map->count % MAX_RECIPES];

	if (!map->recipes || !recipe_is_valid(&message->recipe))
		return false;
	/* A site that is still hot is announced again, as is one that could not be added. */
	if (map->count >= MAX_RECIPES)
		bpf_map_delete_elem(bpf_map__fd(map->recipes), slot);
	if (bpf_map_update_elem(bpf_map__fd(map->recipes), &message->site, &message->recipe,
				BPF_NOEXIST) == 0) {
		*slot = message->site;
		map->count++;
	}
	return true;
}
