/* What a daemon claims in the filesystem before it starts. Each function returns a descriptor. */
#pragma once

#include <stdbool.h>

#include "service/privileges.h"

/* Makes the state directory if need be, locks it and gives it to `owner`. */
int claim_state(const char *path, const struct account *owner, struct error *error);

/* The listening socket: systemd's if it passed one, else a new one at `path`. */
int claim_socket(const char *path, bool *created, struct error *error);

/* A /proc that numbers processes as this one's PID namespace does. */
int claim_proc(struct error *error);
