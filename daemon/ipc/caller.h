/* Who is at the other end of a connection. */
#pragma once

#include "query/query.h"

#define NO_GROUP ((gid_t)-1)

/* The group whose members see everything, or NO_GROUP. It may ask the network, so ask once. */
gid_t peer_trusted_group(void);

/* The caller frees `groups`. */
int peer_identify(int socket, gid_t trusted_group, struct caller *caller);
