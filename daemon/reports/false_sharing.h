/* Which members of a type the diagnoses show to be falsely shared. */
#pragma once

#include "query/profile.h"
#include "tables/type_layout.h"

/* Called for each side of a fight that lies in the type, with the value of the waits. */
typedef void shared_bytes_callback(void *context, uint64_t offset, uint64_t size, int64_t value);

/* The profile has DETAIL_EVIDENCE. A rival need have no samples of its own. */
int false_sharing_find(struct query *query, const struct profile *profile,
		       const struct type_layout *layout, shared_bytes_callback *found,
		       void *context);
