/* The filters that every report takes. They also leave out what the caller may not see. */
#pragma once

#include "query/query.h"

#define DEFAULT_LIMIT 20

struct profile;

/* The filter of a key (keys/key.h). It has one of the `has_` functions, or `narrow`. */
struct filter {
	enum filter_id id;
	unsigned int spoiled_by; /* the SPOILS_ effects of the problems to note when it is used */
	bool (*has_process)(const char *pattern, const struct process *process);
	bool (*has_symbol)(const char *pattern, const struct symbol *symbol);
	bool (*has_thread)(const char *pattern, const union thread_name *name);
	/* `diagnosis` may be NULL. The profile is loaded with `details` too. */
	bool (*has_diagnosis)(const char *pattern, const struct diagnosis *diagnosis);
	/*
	 * For anything else: sets `samples` to 0 in each entry that does not match. The profile is
	 * loaded with `details` too, and its selection lacks this filter meanwhile.
	 */
	int (*narrow)(struct query *query, struct profile *profile, const char *pattern);
	unsigned int details;
	/* Optional: refuses a pattern that can match nothing. */
	int (*check)(const char *pattern, struct error *error);
};

/* Its strings belong to the query's parameters. A member that is NULL or 0 does not filter. */
struct selection {
	const struct caller *caller;
	const char *event; /* NULL for the default */
	int64_t since;
	int64_t until;
	bool has_range; /* the caller gave one end at least */
	const struct stored_recording *recording; /* look at this in place of the history */
	bool only_recent; /* look at the batches in memory alone */
	bool counts_unnamed; /* names that came late matter, though no function is shown */
	bool needs_diagnoses; /* refuse an event that has none, before anything is read */
	bool accepts_draft; /* see bounds/draft.h */
	int64_t step; /* with DETAIL_TIME, the width of a row; 0 to choose one */
	bool step_is_fixed; /* or else it is widened until the buckets fit */
	size_t limit; /* SIZE_MAX for every row */

	uint32_t pid;
	uint32_t pid_namespace;
	int64_t pid_namespace_since;
	uint64_t process_id;
	uint64_t life; /* once `pid` has been narrowed to one process */
	const struct filter *const *filters; /* by enum filter_id; needed only with a pattern */
	const char *patterns[FILTER_COUNT];
	bool is_one_program; /* workload and comm are whole names, not patterns */
	const char *build_id; /* or its start */
	bool only_kernel;
	bool only_user;
	bool only_jit;
};

/* Each filter that has a pattern; `index` is its enum filter_id. `break` does not end it. */
#define FOR_EACH_FILTER(filter_name, index, selection)                                          \
	for (size_t index = 0; index < FILTER_COUNT; index++)                                   \
		for (const struct filter *filter_name =                                         \
			     (selection)->patterns[index] ? (selection)->filters[index] : NULL; \
		     filter_name; filter_name = NULL)

/* Whether `name`, which may be NULL, is the pattern or matches its * and ?. */
bool pattern_matches(const char *pattern, const char *name);

/* Each end is a time, a mark or NULL. `what`, unless NULL, names the range in an error. */
int selection_parse_range(struct query *query, struct selection *selection, const char *what,
			  const char *since, const char *until);
int selection_use_recording(struct query *query, struct selection *selection, const char *name);

/* The pid that the caller knows a process by; 0 if it has none. */
uint32_t selection_pid_of(const struct selection *selection, const struct process *process);

bool selection_filters_processes(const struct selection *selection);
/* Whether a key's filter may keep only some of a process's samples. */
bool selection_splits_processes(const struct selection *selection);

bool selection_has_symbol(const struct selection *selection, const struct symbol *symbol);

bool selection_has_thread(const struct selection *selection, const union thread_name *name);

bool selection_filters_diagnoses(const struct selection *selection);
bool selection_has_diagnosis(const struct selection *selection, const struct diagnosis *diagnosis);

/* The filters as the caller would type them, for a message. The caller frees it. */
char *selection_describe(const struct selection *selection);

/* The processes that a selection takes in, each under its latest name. */
struct processes {
	const struct selection *selection;
	GHashTable *latest; /* by id: the one in memory that was named last */
	GHashTable *late_pods; /* by cgroup, of all the batches in memory */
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
