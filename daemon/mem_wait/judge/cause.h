/* From a site's evidence to why it waits, but for sharing. Pure functions. */
#pragma once

#include "mem_wait/judge/evidence.h"

/* What the sizes and strides alone say of where a site's lines can be. */
enum data_fit {
	DATA_FIT_UNKNOWN,
	DATA_FITS,
	DATA_CONFLICTS_IN_L1, /* they overflow a few sets of the first cache, but fit the second */
	DATA_CONFLICTS,
	DATA_ON_TOO_MANY_PAGES,
	DATA_TOO_LARGE,
};

/* Whether an estimated size is surely beyond the private cache. */
bool cause_overflows(uint64_t size, const struct hardware *hardware);
enum data_fit cause_fit(const struct evidence *evidence, const struct hardware *hardware);
/* Whether a loop takes its steps so close together that a prefetcher can follow. */
bool cause_is_scan(const struct evidence *evidence);

/* Has no sharers. */
struct diagnosis cause_diagnose(const struct evidence *evidence, const struct hardware *hardware);
/* Whether the second differs too little from the first to be worth storing beside it. */
bool cause_is_alike(const struct diagnosis *a, const struct diagnosis *b);

enum data_use cause_use_of(struct access_shape shape);
