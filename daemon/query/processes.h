/* The processes that a selection takes in, each under its latest name. */
#pragma once

#include "query/selection.h"

struct processes {
	const struct selection *selection;
	GHashTable *latest; /* by id: the one in memory that was named last */
	GHashTable *admitted; /* by address: the process to show in its place, or NULL */
};

void processes_init(struct processes *processes, const struct query *query,
		    const struct selection *selection);
void processes_clear(struct processes *processes);

/* NULL if the selection leaves it out. */
struct process *processes_admit(struct processes *processes, struct process *process);

/*
 * With --pid and no range, narrows the selection to the last process that had that pid, and to its
 * life. Returns the ids (int64_t) of the only stored rows that can match, or NULL if any can.
 * Raises `folded_at` to the latest of theirs.
 */
GArray *processes_narrow(struct query *query, struct selection *selection, int64_t *folded_at);
