/* A profile's labels for a server, which makes a series of each distinct set. So they are few. */
#pragma once

#include "query/profile.h"

#define MAX_LABEL_SETS 256
/* Once there are too many sets, only this many workloads keep their names. */
#define MAX_LABELLED_WORKLOADS 160
#define MAX_LABEL_BYTES 256

/* Any but the first may be NULL. Those that were folded away are OTHER_NAME. */
struct label_set {
	const char *workload;
	const char *namespace;
	const char *container;
	const char *cause;
};

struct label_sets;

/* `profile` has DETAIL_PROCESS, and DETAIL_CAUSE if it is to have causes. */
struct label_sets *label_sets_create(struct query *query, const struct profile *profile);
void label_sets_destroy(struct label_sets *sets);
DEFINE_AUTO(label_sets, label_sets_destroy)

/* For the profile's entry at `index`. Equal sets are one pointer. */
const struct label_set *label_sets_at(const struct label_sets *sets, guint index);
/* The value of the entries that lost a label. */
int64_t label_sets_folded(const struct label_sets *sets);
