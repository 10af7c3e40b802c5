/* The query socket's name in the filesystem, which may be deleted or taken while it runs. */
#pragma once

#include "collect/collector.h"

struct socket_file;

/* Returns the listener: systemd's if it passed one, else a new one at `path`. */
int socket_file_claim(struct socket_file **file, const char *path, struct error *error);
/* Removes the name, if this daemon made it and it is still this daemon's. */
void socket_file_release(struct socket_file *file);

/* Once a second. If the name has gone, sends the server a new listener, or raises a problem. */
void socket_file_tend(struct socket_file *file, struct collector *collector);
