#include "inspect/job/job_memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/sanitizer.h"

/* Global, since malloc() takes no context. Only a job, which has one thread, changes it. */
static struct {
	int socket;
	bool has_replied;
} asker = { .socket = -1 };

void job_memory_connect(int socket)
{
	asker.socket = socket;
}

void job_memory_note_reply(void)
{
	asker.has_replied = asker.socket >= 0;
}

bool job_memory_grow(size_t bytes)
{
	struct memory_request request = { bytes, asker.has_replied };
	struct iovec part = { &request, sizeof(request) };
	struct itimerval time_left = { 0 };
	char granted;

	if (asker.socket < 0)
		return false;
	/* A stream times itself with an alarm, and this wait is not its own work. */
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, &time_left);
	if (sendmsg(asker.socket, &(struct msghdr){ .msg_iov = &part, .msg_iovlen = 1 },
		    MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(asker.socket, &granted, 1)) != 1)
		_exit(EXIT_FAILURE);
	setitimer(ITIMER_REAL, &time_left, NULL);
	return true;
}

/* A sanitizer has an allocator of its own, and its jobs have no limit. */
#if !SANITIZED

/*
 * The allocator that the process would have had: glibc's, or a preloaded one. Every block is its
 * own, so free() and the rest need no wrappers. The first allocation comes before any thread.
 */
static struct {
	bool is_sought;
	void *(*malloc)(size_t size);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *old, size_t size);
	int (*posix_memalign)(void **out, size_t alignment, size_t size);
} next;

/* False if dlsym() itself allocates. */
static bool find_allocator(void)
{
	if (!next.is_sought) {
		next.is_sought = true;
		next.malloc = dlsym(RTLD_NEXT, "malloc");
		next.calloc = dlsym(RTLD_NEXT, "calloc");
		next.realloc = dlsym(RTLD_NEXT, "realloc");
		next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
	}
	return next.posix_memalign;
}

void *malloc(size_t size)
{
	void *memory;

	if (!find_allocator())
		return NULL;
	do
		memory = next.malloc(size);
	while (!memory && job_memory_grow(size));
	return memory;
}

void *calloc(size_t count, size_t size)
{
	void *memory;

	if (!find_allocator())
		return NULL;
	do
		memory = next.calloc(count, size);
	while (!memory && job_memory_grow(count * size));
	return memory;
}

/* A large block grows in place, so it first asks for just the difference. */
void *realloc(void *old, size_t size)
{
	void *memory;

	if (!find_allocator())
		return NULL;
	do
		memory = next.realloc(old, size);
	while (!memory && size && job_memory_grow(size - MIN(size, malloc_usable_size(old))));
	return memory;
}

/* GLib's slices come from here. */
int posix_memalign(void **out, size_t alignment, size_t size)
{
	int failure;

	if (!find_allocator())
		return ENOMEM;
	do
		failure = next.posix_memalign(out, alignment, size);
	while (failure == ENOMEM && job_memory_grow(alignment + size));
	return failure;
}

#endif
