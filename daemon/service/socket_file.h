/* Makes the query socket, and watches its path, which may be deleted or replaced at any time. */
#pragma once

#include "collect/collector.h"

struct socket_file;

/* Returns the listener: systemd's if it passed one, else a new one at `path`. */
int socket_file_open(struct socket_file **file, const char *path, struct error *error);
/* Removes the name, if this daemon made it and it is still this daemon's. */
void socket_file_close(struct socket_file *file);

/* Once a second. If the name has gone, sends the server a new listener, or raises a problem. */
void socket_file_check(struct socket_file *file, struct collector *collector);
