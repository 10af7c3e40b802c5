/* The recipes that BPF follows for mem-wait. For the collector's one thread. */
#pragma once

#include <stdbool.h>

#include "bpf/shared/site_record.h"

struct armed_sites;
struct sampler;

/* Before the programs load, if they are to judge mem-wait. */
void armed_sites_prepare(struct sampler *bpf, unsigned int timer_event);

/* `bpf` must outlive the result. */
struct armed_sites *armed_sites_create(struct sampler *bpf);
void armed_sites_destroy(struct armed_sites *armed);

/* False if the recipe is malformed. Past the cap, the site armed longest ago makes room. */
bool armed_sites_add(struct armed_sites *armed, const struct site_arming *arming);
