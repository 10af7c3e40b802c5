/* Which capabilities the daemon has, what a missing one costs, and which each role keeps. */
#pragma once

#include <stdbool.h>
#include <sys/capability.h>
#include <sys/types.h>

#include "common/error.h"
#include "ipc/problems.h"

struct account {
	uid_t uid;
	gid_t gid;
};

bool privileges_has(cap_value_t capability);
/* As error_from_errno(), for a failed write to `path`. It says if CAP_DAC_OVERRIDE is lacking. */
int privileges_explain_write(const char *what, const char *path, struct error *error);

/* The `run-as` user; the daemon's own if that is not root. */
int privileges_find_account(const char *name, struct account *account, struct error *error);

/* Call these three while the process has one thread. */
int privileges_drop_all(const struct account *account, struct error *error);
int privileges_keep_for_collector(int proc, struct error *error);
int privileges_keep_for_opener(struct error *error);

/* The rest describe what the daemon was started with, so call them before it drops anything. */

/* Fails, with the remedy, unless this process could start every role. */
int privileges_check(const struct account *account, struct error *error);
/* Adds the likely cause to the error of a state_setup() that failed with `result`. */
void privileges_explain_state(int result, struct error *error);

/* Raises a problem for each missing capability that the daemon can run without. */
void privileges_report(const struct account *account, bool kernel_is_hidden, int proc,
		       struct problems *problems);
/* Those that the opener lacks to reach every file, as a phrase to free; NULL if none. */
char *privileges_lacked_for_files(void);
