/* The daemon from start to exit: claims its paths, starts the other roles and becomes the
 * collector. */
#pragma once

#include "config/config.h"

/* Call first of all: a SIGHUP then waits until the daemon can reload, rather than end it. */
void service_hold_hangups(void);

/* A reload changes `config`. `error` is left empty if another role has already logged the cause. */
int service_run(struct config *config, struct error *error);
