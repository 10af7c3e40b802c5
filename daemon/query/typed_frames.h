/* The types and fields of chosen instructions, which need not have samples in any profile. */
#pragma once

#include "query/query.h"
#include "tables/access_types.h"

struct typed_frames;

/* `frames` (struct frame) must outlive the result. It adds no notes. */
int typed_frames_create(struct query *query, const GPtrArray *frames, struct typed_frames **typed);
void typed_frames_destroy(struct typed_frames *typed);
DEFINE_AUTO(typed_frames, typed_frames_destroy)

/* By its address, which is one of those given. Never NULL. */
const struct access_type *typed_frames_find(const struct typed_frames *typed,
					    const struct frame *frame);
