/*
 * Has the inspector decode each site that BPF announces, and sends its recipe to the collector.
 * What fails is dropped, since BPF announces a site again for as long as it stays hot.
 */
#pragma once

#include "bpf/shared/site_record.h"
#include "names/naming.h"

struct site_armer;

struct site_armer *site_armer_create(const struct peers *peers);
void site_armer_destroy(struct site_armer *armer);

void site_armer_submit(struct site_armer *armer, const struct site_record *record);
/* Ends the inspector's job when it has long had nothing to do. */
void site_armer_tick(struct site_armer *armer);
