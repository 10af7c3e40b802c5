/* The recipes that BPF follows for mem-wait. For the collector's one thread. */
#pragma once

#include <stdbool.h>

#include "bpf/shared/mem_wait/site_record.h"

struct recipe_map;
struct sampler;

/* Before the programs load, if they are to judge mem-wait. */
void recipe_map_prepare(struct sampler *bpf, unsigned int timer_event);

/* `bpf` must outlive the result. */
struct recipe_map *recipe_map_create(struct sampler *bpf);
void recipe_map_destroy(struct recipe_map *map);

/* False if the recipe is malformed. Past the cap, the oldest recipe makes room. */
bool recipe_map_add(struct recipe_map *map, const struct site_recipe_message *message);
