/* The recipes that BPF follows for mem-wait. For the collector's one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/shared/mem_wait/site_record.h"

/* Starts as zeros. */
struct recipe_map {
	struct bpf_map *recipes; /* NULL without mem-wait */
	uint64_t count; /* of those added so far */
	struct {
		uint64_t site;
		uint64_t added_as; /* that count; 0 while it is empty */
	} slots[MAX_RECIPES];
};

/* False if it is malformed, or there is no map. The older of its slots' recipes makes room. */
bool recipe_map_add(struct recipe_map *map, const struct site_recipe_message *message);
