#include "opener/pod_links.h"

#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/cleanup.h"
#include "ipc/messages.h"
#include "ipc/packet.h"

#define MAX_LINKS 8192
/* So that a storm of new containers is read a few times a second. */
#define REST_US 100000
/* Nodes do run out of inotify's instances. */
#define UNWATCHED_SLEEP_MS 1000
/* A folder that is mounted over the watched one raises no event. */
#define WATCHED_SLEEP_MS 60000

struct follower {
	char *folder;
	int socket;
	int inotify;
	int watch;
	GHashTable *sent; /* the names of the last listing */
	int64_t repeated_at;
};

static GHashTable *names_create(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void tell(const struct follower *follower, uint32_t type, const void *data, size_t size)
{
	packet_send(follower->socket,
		    &(struct packet_out){ .type = type, .data = data, .size = size }, 0);
}

static void tell_of_link(const struct follower *follower, DIR *folder, const char *name)
{
	struct pod_link_message message = { 0 };

	g_strlcpy(message.name, name, sizeof(message.name));
	if (readlinkat(dirfd(folder), name, message.target, sizeof(message.target) - 1) < 0)
		message.target[0] = '\0';
	tell(follower, MESSAGE_POD_LINK, &message, sizeof(message));
}

/* Returns what MESSAGE_POD_FOLDER holds. */
static int32_t list_links(struct follower *follower)
{
	DIR *folder = opendir(follower->folder);
	GHashTable *listed;
	struct dirent *entry;

	if (!folder)
		return errno;
	listed = names_create();
	while (g_hash_table_size(listed) < MAX_LINKS && (entry = readdir(folder))) {
		if (!g_str_has_suffix(entry->d_name, ".log"))
			continue;
		if (!g_hash_table_contains(follower->sent, entry->d_name))
			tell_of_link(follower, folder, entry->d_name);
		g_hash_table_add(listed, g_strdup(entry->d_name));
	}
	closedir(folder);
	g_hash_table_unref(follower->sent);
	follower->sent = listed;
	return g_hash_table_size(listed) ? 0 : ENODATA;
}

/* Until the folder is made, the nearest one above it is watched. */
static void move_watch(struct follower *follower)
{
	g_autofree char *path = g_strdup(follower->folder);
	int watch;

	while ((watch = inotify_add_watch(follower->inotify, path,
					  IN_CREATE | IN_MOVED_TO | IN_MOVE_SELF)) < 0 &&
	       errno == ENOENT && strlen(path) > 1) {
		g_autofree char *missing = path;

		path = g_path_get_dirname(missing);
	}
	if (follower->watch >= 0 && follower->watch != watch)
		inotify_rm_watch(follower->inotify, follower->watch);
	follower->watch = watch;
}

static void await_change(const struct follower *follower)
{
	struct pollfd wait = { follower->inotify, POLLIN, 0 };
	char events[4096];

	usleep(REST_US);
	poll(&wait, 1, follower->watch < 0 ? UNWATCHED_SLEEP_MS : WATCHED_SLEEP_MS);
	while (read(follower->inotify, events, sizeof(events)) > 0)
		;
}

static void *follow(void *argument)
{
	struct follower *follower = argument;

	for (int32_t told = -1, state;; told = state) {
		if (clock_monotonic() - follower->repeated_at > POD_LINKS_REPEAT) {
			follower->repeated_at = clock_monotonic();
			g_hash_table_remove_all(follower->sent);
		}
		move_watch(follower);
		state = list_links(follower);
		if (state != told)
			tell(follower, MESSAGE_POD_FOLDER, &state, sizeof(state));
		await_change(follower);
	}
	return NULL;
}

int pod_links_follow(const char *folder, int socket)
{
	struct follower *follower = g_new(struct follower, 1);
	pthread_t thread;

	*follower = (struct follower){ .folder = g_strdup(folder),
				       .socket = socket,
				       .inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
				       .watch = -1,
				       .sent = names_create() };
	return -pthread_create(&thread, NULL, follow, follower);
}
