/*
 * Adds to the object cache's excerpts. It has a thread of its own, since reading a large program's
 * debug information takes seconds, and whole copies must not wait for that.
 */
#pragma once

#include "objects/object_folder.h"

struct excerpter;

/*
 * No object's excerpts grow past `max_bytes`. Work ends early once the descriptor `abandon` is
 * readable. The folder and the descriptors must outlive it.
 */
struct excerpter *excerpter_create(struct object_folder *folder, uint64_t max_bytes, int inspector,
				   int abandon);
void excerpter_destroy(struct excerpter *excerpter);

/* Takes the offer's envelopes, and a reference to the pass. */
void excerpter_push(struct excerpter *excerpter, struct object_offer *offer,
		    struct excerpt_pass *pass, int64_t now);
bool excerpter_idle(struct excerpter *excerpter);
