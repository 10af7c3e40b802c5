/* From the diagnosis of a wait to one thing to try. */
#pragma once

#include "model/diagnosis.h"

/* What a sharer touches. Both are NULL unless it is a field of a known type. */
struct shared_field {
	const char *type; /* with no "struct" */
	const char *field;
};

/*
 * A sentence of the form "what happens: what to try", for the caller to free. If the cause is
 * unsure it says only what is known. `fields` has one for each sharer.
 */
char *wait_advise(const struct diagnosis *diagnosis, const struct shared_field *fields,
		  uint64_t line_size);

/* "bytes 8-15", for data that has no name. The caller frees it. */
char *sharer_describe_bytes(const struct sharer *sharer);
