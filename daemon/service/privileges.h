/* What each of the daemon's processes may do. Call these while the process has one thread. */
#pragma once

#include <stdbool.h>
#include <sys/capability.h>
#include <sys/types.h>

#include "common/error.h"

struct account {
	uid_t uid;
	gid_t gid;
};

bool privileges_has(cap_value_t capability);

/* The `run-as` user; the daemon's own if that is not root. */
int privileges_find_account(const char *name, struct account *account, struct error *error);

int privileges_drop_all(const struct account *account, struct error *error);
int privileges_keep_for_collector(int proc, struct error *error);
int privileges_keep_for_opener(struct error *error);
