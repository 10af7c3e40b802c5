#include "ipc/caller.h"

#include <errno.h>
#include <grp.h>
#include <sys/socket.h>

#include "common/containers.h"

gid_t caller_trusted_group(void)
{
	const struct group *group = getgrnam("cachemon");

	return group ? group->gr_gid : NO_GROUP;
}

int caller_identify(int socket, gid_t trusted_group, struct caller *caller)
{
	struct ucred credentials;
	socklen_t size = sizeof(credentials);
	GArray *groups;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size))
		return -errno;
	size = 0;
	getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size); /* asks how many */
	groups = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(gid_t)),
				  1 + size / sizeof(gid_t));
	g_array_index(groups, gid_t, 0) = credentials.gid;
	if (size &&
	    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, &g_array_index(groups, gid_t, 1), &size))
		g_array_set_size(groups, 1);
	*caller = (struct caller){ credentials.uid, credentials.pid, groups, credentials.uid == 0 };
	STRUCTS_FOR_EACH(const gid_t, group, i, groups)
		caller->trusted |= trusted_group != NO_GROUP && *group == trusted_group;
	return 0;
}
