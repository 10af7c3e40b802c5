/* A way to group samples: one of the words that `--by` takes. A new one is a file and a line in
 * keys.c. */
#pragma once

#include "query/profile.h"

struct key {
	const char *name;
	unsigned int details; /* enum detail: a sample that has had one of these folded away is
				 "other" */
	const char *const
		*members; /* what `describe` adds, ending in NULL; "other" has them as null */

	/*
	 * Optional: works out what the samples alone do not say, for the whole profile at once.
	 * `state` starts as the profile, and is `release`d only if this succeeded.
	 */
	int (*prepare)(struct query *query, const struct profile *profile, void **state);
	void (*release)(void *state);

	/* Appends bytes that are equal for exactly the samples that belong in one row. */
	void (*identify)(void *state, const struct sample *sample, GByteArray *identity);
	/* Optional: the same, less what differs between two runs or builds of the same thing. */
	void (*identify_loosely)(void *state, const struct sample *sample, GByteArray *identity);
	void (*describe)(void *state, const struct sample *sample, json_object *row);
	/* Optional: what the "other" row has in place of nulls. */
	void (*describe_other)(json_object *row);
};

extern const struct key process_key, comm_key, cgroup_key;
extern const struct key object_key, symbol_key, address_key;
extern const struct key line_key;
extern const struct key stack_key;
extern const struct key time_key;
extern const struct key type_key, field_key;

#define MAX_KEYS 8

struct keys {
	size_t count;
	const struct key *keys[MAX_KEYS];
	unsigned int details;
};

/* Reads a list such as "process,symbol". */
int keys_parse(const char *list, struct keys *keys, struct error *error);
/* Adds `by`. */
void keys_describe(const struct keys *keys, json_object *out);
bool keys_have(const struct keys *keys, const struct key *key);
