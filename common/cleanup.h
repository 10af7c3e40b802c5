/* Scope guards for what GLib's g_autofree and g_autoptr() do not cover. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

static inline void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* Takes a descriptor away from its guard. */
static inline int fd_steal(int *fd)
{
	int stolen = *fd;

	*fd = -1;
	return stolen;
}

#define AUTO_FD __attribute__((cleanup(fd_close)))

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* Lets `AUTO(name) *variable` hold a `struct name` that `destroy` frees at the end of the scope. */
#define DEFINE_AUTO(name, destroy)                                                 \
	static inline __attribute__((unused)) void name##_auto(struct name **held) \
	{                                                                          \
		if (*held)                                                         \
			destroy(*held);                                            \
	}
#define AUTO(name) __attribute__((cleanup(name##_auto))) struct name
