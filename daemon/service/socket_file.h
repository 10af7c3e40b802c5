/* Makes the query socket, and watches its path, which may be deleted or replaced at any time. */
#pragma once

#include "collect/collector.h"

/* Starts as zeros. */
struct socket_file {
	char *path; /* NULL if there is no name to watch */
	bool is_ours; /* not systemd's */
	int handle; /* held, so that no other file can get its inode number; -1 if it had gone */
	unsigned int retry_in;
};

/* Returns the listener: systemd's if it passed one, else a new one at `path`. */
int socket_file_open(struct socket_file *file, const char *path, struct error *error);
/* Removes the name, if this daemon made it and it is still this daemon's. */
void socket_file_close(struct socket_file *file);

/* Once a second. If the name has gone, sends the server a new listener, or raises a problem. */
void socket_file_check(struct socket_file *file, struct collector *collector);
