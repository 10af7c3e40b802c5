/* Counts one region of this program, and prints the daemon's reply. cc count_region.c */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static FILE *connect_to_daemon(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("CACHEMON_SOCKET");
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s",
		 path ? path : "/run/cachemon/cachemon.sock");
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "%s", address.sun_path);
	return fdopen(fd, "r");
}

/* Returns one line of JSON, which the caller frees. */
static char *call(FILE *daemon, const char *method, const char *params)
{
	char *reply = NULL;
	size_t size = 0;

	dprintf(fileno(daemon), "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"%s\",\"params\":%s}\n",
		method, params);
	if (getline(&reply, &size, daemon) < 0)
		errx(1, "the daemon hung up");
	if (!strstr(reply, "\"result\":"))
		errx(1, "%s", reply);
	return reply;
}

static void touch_pages(size_t pages)
{
	size_t page = sysconf(_SC_PAGESIZE), size = pages * page;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += page)
		memory[at] = 1;
	munmap(memory, size);
}

int main(void)
{
	FILE *daemon = connect_to_daemon();
	char *counts;

	touch_pages(3000); /* not counted */

	free(call(daemon, "count_start", "{\"event\":\"page-faults,task-clock\"}"));
	touch_pages(1000);
	counts = call(daemon, "count_stop", "{}");

	fputs(counts, stdout);
	free(counts);
	fclose(daemon);
	return 0;
}
