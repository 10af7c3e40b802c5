/* What each of the daemon's processes may do. Call these while the process has one thread. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct account {
	uid_t uid;
	gid_t gid;
};

/* Fails, with the remedy, unless this process could be the collector. */
int privileges_check(struct error *error);

/* The `run-as` user; the daemon's own if that is not root. */
int privileges_find_account(const char *name, struct account *account, struct error *error);

int privileges_drop_all(const struct account *account, struct error *error);
int privileges_keep_for_collector(int proc, struct error *error);
int privileges_keep_for_opener(struct error *error);
