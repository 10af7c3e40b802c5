#include "ipc/caller.h"

#include <errno.h>
#include <grp.h>
#include <sys/socket.h>

gid_t caller_trusted_group(void)
{
	const struct group *group = getgrnam("cachemon");

	return group ? group->gr_gid : NO_GROUP;
}

int caller_identify(int socket, gid_t trusted_group, struct caller *caller)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	GArray *groups;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return -errno;
	size = 0;
	getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size); /* asks how many */
	groups = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(gid_t)),
				  1 + size / sizeof(gid_t));
	g_array_index(groups, gid_t, 0) = peer.gid;
	if (size &&
	    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, &g_array_index(groups, gid_t, 1), &size))
		g_array_set_size(groups, 1);
	*caller = (struct caller){ peer.uid, peer.pid, groups, peer.uid == 0 };
	for (guint i = 0; i < groups->len; i++)
		caller->trusted |= trusted_group != NO_GROUP &&
				   g_array_index(groups, gid_t, i) == trusted_group;
	return 0;
}
