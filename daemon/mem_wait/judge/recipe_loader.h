/*
 * Has the inspector decode each site that BPF announces, and sends its recipe to the collector.
 * What fails is dropped, since BPF announces a site again for as long as it stays hot.
 */
#pragma once

#include "bpf/shared/site_record.h"
#include "names/source.h"

struct recipe_loader;

struct recipe_loader *recipe_loader_create(const struct resolver_context *shared);
void recipe_loader_destroy(struct recipe_loader *loader);

void recipe_loader_submit(struct recipe_loader *loader, const struct site_record *record);
/* Ends the inspector's job when it has long had nothing to do. */
void recipe_loader_tick(struct recipe_loader *loader);
