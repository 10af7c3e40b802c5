#include "objects/fetcher.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "common/pool.h"
#include "ipc/envelope.h"
#include "objects/lru.h"
#include "store/state_dir.h"

#define CLIENT "debuginfod-find"
#define FOLDER DEBUGINFOD_FOLDER
/* The client's own cache, which lasts for one fetch. */
#define SCRATCH FOLDER "/fetching"
#define FETCH_TIMEOUT_MS 300000
#define ASK_AGAIN_AFTER (3600 * NS_PER_S)
#define MAX_QUEUED 256
#define MAX_REMEMBERED 4096
#define IN_PROGRESS INT64_MAX

struct fetcher {
	char *client;
	char **environment;
	uint64_t capacity;
	int stop; /* an eventfd */
	struct pool *pool;
	pthread_mutex_t lock;
	GHashTable *asked; /* for each build id, when it may be asked for again */
};

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int kind G_GNUC_UNUSED, struct FTW *position G_GNUC_UNUSED)
{
	remove(path);
	return 0;
}

static void remove_tree(const char *path)
{
	nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Keeps the most recently used files, up to this many bytes. */
static void trim(uint64_t most)
{
	AUTO_FD int folder = open(FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	g_autoptr(GArray) files = lru_list(folder);
	uint64_t total = 0;

	STRUCTS_FOR_EACH(const struct lru_entry, file, i, files)
		total += file->bytes;
	lru_choose_evictions(files, total - MIN(total, most));
	STRUCTS_FOR_EACH(const struct lru_entry, file, i, files) {
		g_autofree char *path = g_build_filename(FOLDER, file->name, NULL);

		remove_tree(path);
	}
}

/* In the child. The limit holds even against a server that does not say how much it will send. */
static void confine_client(void *context)
{
	rlim_t most = ((const struct fetcher *)context)->capacity / 2;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGXFSZ, SIG_DFL);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ most, most });
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
}

/* Returns the client's status, as waitpid() gives it. */
static int run_client(struct fetcher *fetcher, char *build_id)
{
	char *words[] = { fetcher->client, "debuginfo", build_id, NULL };
	struct pollfd ends[2] = { { .fd = fetcher->stop, .events = POLLIN } };
	AUTO_FD int process = -1;
	int status = -1;
	GPid child;

	if (!g_spawn_async(NULL, words, fetcher->environment,
			   G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
				   G_SPAWN_STDERR_TO_DEV_NULL,
			   confine_client, fetcher, &child, NULL))
		return status;
	process = (int)syscall(SYS_pidfd_open, child, 0);
	ends[1] = (struct pollfd){ .fd = process, .events = POLLIN };
	if (process >= 0)
		TEMP_FAILURE_RETRY(poll(ends, G_N_ELEMENTS(ends), FETCH_TIMEOUT_MS));
	if (!ends[1].revents)
		kill(child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return status;
}

static void note_asked(struct fetcher *fetcher, const char *build_id, int64_t again)
{
	g_hash_table_insert(fetcher->asked, g_strdup(build_id), g_memdup2(&again, sizeof(again)));
}

static void fetch(void *task, void *context)
{
	struct fetcher *fetcher = context;
	g_autofree char *build_id = task;
	g_autofree char *fetched = g_build_filename(SCRATCH, build_id, "debuginfo", NULL);
	g_autofree char *kept = g_build_filename(FOLDER, build_id, NULL);
	bool found;
	int status;

	if (poll(&(struct pollfd){ .fd = fetcher->stop, .events = POLLIN }, 1, 0) > 0)
		return;
	state_dir_make_cache(FOLDER);
	trim(fetcher->capacity / 2);
	status = run_client(fetcher, build_id);
	found = status == 0 && !utimensat(AT_FDCWD, fetched, NULL, 0) && !rename(fetched, kept);
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ)
		log_line("the debug file for build id %s is over an eighth of max-disk; raise that "
			 "to fetch it",
			 build_id);
	remove_tree(SCRATCH);
	pthread_mutex_lock(&fetcher->lock);
	if (found)
		g_hash_table_remove(fetcher->asked, build_id);
	else
		note_asked(fetcher, build_id, clock_monotonic() + ASK_AGAIN_AFTER);
	pthread_mutex_unlock(&fetcher->lock);
}

static int find_locked(struct fetcher *fetcher, const char *build_id)
{
	g_autofree char *path = g_build_filename(FOLDER, build_id, NULL);
	const int64_t *again = g_hash_table_lookup(fetcher->asked, build_id);
	AUTO_FD int file = -1;

	if (again && *again > clock_monotonic())
		return *again == IN_PROGRESS ? -EINPROGRESS : -ENOENT;
	file = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (file >= 0) {
		futimens(file, NULL);
		return envelope_seal(file);
	}
	if (pool_backlog(fetcher->pool) >= MAX_QUEUED)
		return -ENOENT;
	if (g_hash_table_size(fetcher->asked) >= MAX_REMEMBERED)
		HASH_FOR_EACH(const int64_t, next, iter, fetcher->asked)
			if (*next != IN_PROGRESS)
				g_hash_table_iter_remove(&iter);
	note_asked(fetcher, build_id, IN_PROGRESS);
	pool_push(fetcher->pool, g_strdup(build_id));
	return -EINPROGRESS;
}

int fetcher_find(struct fetcher *fetcher, const char *build_id)
{
	int result;

	if (!fetcher || !*build_id)
		return -ENOENT;
	pthread_mutex_lock(&fetcher->lock);
	result = find_locked(fetcher, build_id);
	pthread_mutex_unlock(&fetcher->lock);
	return result;
}

int fetcher_create(const struct config *config, struct fetcher **fetcher, struct error *error)
{
	g_autofree char *client = g_find_program_in_path(CLIENT);
	struct fetcher *made;
	int stop;

	*fetcher = NULL;
	if (!config->debuginfod) {
		remove_tree(FOLDER);
		return 0;
	}
	if (!client)
		return error_set(error, ENOENT,
				 "debuginfod is set, but " CLIENT
				 " is not installed: install Debian's debuginfod package, or "
				 "elfutils' client");
	/* This may fail. Each fetch tries again, and `status` reports a file that is in the way. */
	state_dir_make_cache(FOLDER);
	stop = eventfd(0, EFD_CLOEXEC);
	if (stop < 0)
		return error_from_errno(error, "cannot start fetching debug files");
	*fetcher = made = g_new(struct fetcher, 1);
	*made = (struct fetcher){
		.capacity = fetcher_capacity(config),
		.stop = stop,
		.pool = pool_create(1, fetch, made),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
	made->client = g_steal_pointer(&client);
	made->environment =
		g_environ_setenv(g_get_environ(), "DEBUGINFOD_URLS", config->debuginfod, true);
	made->environment =
		g_environ_setenv(made->environment, "DEBUGINFOD_CACHE_PATH", SCRATCH, true);
	remove_tree(SCRATCH);
	trim(made->capacity);
	return 0;
}

void fetcher_destroy(struct fetcher *fetcher)
{
	if (!fetcher)
		return;
	eventfd_write(fetcher->stop, 1);
	pool_destroy(fetcher->pool);
	close(fetcher->stop);
	g_hash_table_unref(fetcher->asked);
	g_strfreev(fetcher->environment);
	g_free(fetcher->client);
	g_free(fetcher);
}
