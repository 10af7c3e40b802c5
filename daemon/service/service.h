/* The daemon from start to exit: sets up its paths, forks the other roles, then collects. */
#pragma once

#include "config/config.h"

/* Call first, so that an early SIGHUP waits until the daemon can reload, and does not kill it. */
void service_block_sighup(void);

/* A reload changes `config`. `error` is left empty if another role has already logged the cause. */
int service_run(struct config *config, struct error *error);
