#include "common/host_clock.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/procfs.h"

/* From a line such as "boottime -300 0". A kernel without time namespaces has no such file. */
static int64_t lead_in(const char *offsets, const char *clock)
{
	const char *line = offsets ? strstr(offsets, clock) : NULL;
	int64_t seconds;
	char *rest;

	if (!line)
		return 0;
	seconds = strtoll(line + strlen(clock), &rest, 10);
	return seconds * NS_PER_S + strtoll(rest, NULL, 10);
}

struct host_clock host_clock_read(int proc)
{
	g_autofree char *offsets = procfs_read(proc, "self/timens_offsets");

	return (struct host_clock){ lead_in(offsets, "monotonic"), lead_in(offsets, "boottime") };
}

int64_t host_clock_to_own(const struct host_clock *clock, int64_t host_time)
{
	return host_time + clock->monotonic_lead;
}

int64_t host_clock_from_own(const struct host_clock *clock, int64_t own_time)
{
	return own_time - clock->monotonic_lead;
}

int64_t host_clock_start_on_wall(const struct host_clock *clock, uint64_t started)
{
	return clock_wall() - (clock_read(CLOCK_BOOTTIME) - clock->boot_lead) + (int64_t)started;
}

/* Unsigned as in the kernel, where the start of a process older than our boot clock wraps. */
uint64_t host_clock_start_in_ticks(const struct host_clock *clock, uint64_t started)
{
	return (started + (uint64_t)clock->boot_lead) / (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static ino_t namespace_at(int directory, const char *link)
{
	struct stat status;

	return fstatat(directory, link, &status, 0) ? 0 : status.st_ino;
}

bool host_clock_lead_of(int proc, int task, int64_t *lead)
{
	ino_t namespace = namespace_at(task, "ns/time");
	g_autofree char *offsets = NULL;

	*lead = 0;
	if (namespace == namespace_at(proc, "self/ns/time"))
		return true;
	/* The file gives its children's offsets, which after an unshare() are not its own. */
	offsets = procfs_read(task, "timens_offsets");
	if (!offsets || !namespace || namespace != namespace_at(task, "ns/time_for_children"))
		return false;
	*lead = lead_in(offsets, "monotonic") - host_clock_read(proc).monotonic_lead;
	return true;
}
