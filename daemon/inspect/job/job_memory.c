#include "inspect/job/job_memory.h"

#include <errno.h>
#include <glib.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/socket.h>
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
	char granted;

	if (asker.socket < 0)
		return false;
	if (sendmsg(asker.socket, &(struct msghdr){ .msg_iov = &part, .msg_iovlen = 1 },
		    MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(asker.socket, &granted, 1)) != 1)
		_exit(EXIT_FAILURE);
	return true;
}

/* A sanitizer has an allocator of its own, and its jobs have no limit. */
#if !SANITIZED

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *old, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

void *malloc(size_t size)
{
	void *memory;

	do
		memory = glibc_malloc(size);
	while (!memory && job_memory_grow(size));
	return memory;
}

void *calloc(size_t count, size_t size)
{
	void *memory;

	do
		memory = glibc_calloc(count, size);
	while (!memory && job_memory_grow(count * size));
	return memory;
}

/* A large block grows in place, so it first asks for just the difference. */
void *realloc(void *old, size_t size)
{
	void *memory;

	do
		memory = glibc_realloc(old, size);
	while (!memory && size && job_memory_grow(size - MIN(size, malloc_usable_size(old))));
	return memory;
}

/* GLib's slices come from here. */
int posix_memalign(void **out, size_t alignment, size_t size)
{
	void *memory;

	if (alignment < sizeof(void *) || alignment & (alignment - 1))
		return EINVAL;
	do
		memory = glibc_memalign(alignment, size);
	while (!memory && job_memory_grow(alignment + size));
	if (!memory)
		return ENOMEM;
	*out = memory;
	return 0;
}

#endif
