/* The daemon from start to exit: claims its paths, starts the other roles and becomes the
 * collector. */
#pragma once

#include "config/config.h"

/* `error` is left empty if another role has already logged the cause. */
int service_run(const struct config *config, struct error *error);
