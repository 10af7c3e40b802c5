/* From a site's evidence to why it waits, but for sharing. Pure functions. */
#pragma once

#include "mem_wait/judge/evidence.h"

/* What the sizes and strides alone say of where a site's lines can be. */
enum fit {
	FIT_UNKNOWN,
	FIT_PRIVATE,
	FIT_CONFLICT_L1, /* they overflow a few sets of the first cache, but fit the second */
	FIT_CONFLICT,
	FIT_TOO_MANY_PAGES,
	FIT_TOO_LARGE,
};

enum fit cause_fit(const struct evidence *evidence, const struct hardware *hardware);
/* Whether a loop takes its steps so close together that a prefetcher can follow. */
bool cause_is_scan(const struct evidence *evidence);

/* Has no sharers. */
struct diagnosis cause_diagnose(const struct evidence *evidence, const struct hardware *hardware);
/* Whether the second differs too little from the first to be worth storing beside it. */
bool cause_is_alike(const struct diagnosis *a, const struct diagnosis *b);

enum data_use cause_use_of(struct access_shape shape);
