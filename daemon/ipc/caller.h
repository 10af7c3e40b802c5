/* Who is at the other end of a connection. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* The credentials that the kernel recorded for the connection. */
struct caller {
	uid_t uid;
	pid_t pid; /* 0 if it is outside the daemon's PID namespace */
	GArray *groups; /* gid_t, the primary one first */
	bool trusted; /* root, or in the group cachemon; query/visibility.h says what that allows */
};

#define NO_GROUP ((gid_t)-1)

/* The group whose members see everything, or NO_GROUP. It may ask the network, so ask once. */
gid_t caller_trusted_group(void);

/* The caller frees `groups`. */
int caller_identify(int socket, gid_t trusted_group, struct caller *caller);
