/*
 * Has the inspector decode the sites that BPF announces, and sends their recipes to the collector.
 * What fails is dropped, since BPF announces a site again for as long as it stays hot. Event-loop
 * thread only. Times are on the monotonic clock.
 */
#pragma once

#include "bpf/shared/mem_wait/site_record.h"
#include "ipc/inspection.h"
#include "ipc/link.h"

struct recipe_loader;

/* Both must outlive it. */
struct recipe_loader *recipe_loader_create(struct jobs *jobs, struct link *collector);
void recipe_loader_destroy(struct recipe_loader *loader);

void recipe_loader_take(struct recipe_loader *loader, const struct site_record *site, int64_t now);
void recipe_loader_tick(struct recipe_loader *loader, int64_t now);
