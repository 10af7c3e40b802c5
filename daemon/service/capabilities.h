/* Which capabilities the daemon was started without, and what that costs. Before it drops any. */
#pragma once

#include "ipc/problems.h"
#include "service/privileges.h"

/* Fails, with the remedy, unless this process could start every role. */
int capabilities_check(const struct account *account, struct error *error);
/* Adds the likely cause to the error of a claim_state() that failed with `result`. */
void capabilities_explain_state(int result, struct error *error);

/* Raises a problem for each one that it can run without. */
void capabilities_report(const struct account *account, bool kernel_is_hidden, int proc,
			 struct problems *problems);
/* Those that the opener lacks to reach every file, as a phrase to free; NULL if none. */
char *capabilities_lacked_for_files(void);
