/* The filters that every report takes. They also leave out what the caller may not see. */
#pragma once

#include "query/query.h"

#define DEFAULT_LIMIT 20

/* Its strings belong to the query's parameters. A member that is NULL or 0 does not filter. */
struct selection {
	const struct caller *caller;
	const char *event; /* NULL for the default */
	int64_t since;
	int64_t until;
	bool has_range; /* the caller gave one end at least */
	const struct stored_recording *recording; /* look at this in place of the history */
	bool only_recent; /* look at the batches in memory alone */
	int64_t step; /* with DETAIL_TIME, the width of a row; 0 to choose one */
	size_t limit; /* SIZE_MAX for every row */

	uint32_t pid;
	uint32_t pid_namespace;
	int64_t pid_namespace_since;
	uint64_t process_id;
	uint64_t life; /* once `pid` has been narrowed to one process */
	const char *comm;
	const char *cgroup;
	const char *object;
	const char *build_id; /* or its start */
	const char *symbol;
	bool only_kernel;
	bool only_user;
};

int selection_parse(struct query *query, struct selection *selection);
/* Times as people type them, or marks; either may be NULL. `what`, if given, names them in an
 * error. */
int selection_parse_range(struct query *query, struct selection *selection, const char *what,
			  const char *since, const char *until);
int selection_use_recording(struct query *query, struct selection *selection, const char *name);

/* The pid that the caller knows a process by; 0 if it has none. */
uint32_t selection_pid_of(const struct selection *selection, const struct process *process);

bool selection_filters_processes(const struct selection *selection);

bool selection_has_process(const struct selection *selection, const struct process *process);
bool selection_has_symbol(const struct selection *selection, const struct symbol *symbol);

/* The filters as the caller would type them, for a message. The caller frees it. */
char *selection_describe(const struct selection *selection);
