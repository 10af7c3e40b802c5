#include "client/filters.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/procfs.h"

/* NSpid lists one number for each namespace from that of /proc down to ours. */
static bool proc_shows_our_namespace(void)
{
	g_autofree char *status = procfs_read(AT_FDCWD, "/proc/self/status");
	const char *numbers = status ? strstr(status, "\nNSpid:\t") : NULL;

	if (!numbers)
		return false;
	numbers += strlen("\nNSpid:\t");
	return numbers[strspn(numbers, "0123456789")] == '\n';
}

/* In epoch seconds; 0 if /proc does not say. */
static int64_t init_started(void)
{
	g_autofree char *stat = procfs_read(AT_FDCWD, "/proc/1/stat");
	uint64_t ticks = procfs_stat_field(stat, PROCFS_STAT_STARTED);
	int64_t booted = clock_wall() - clock_read(CLOCK_BOOTTIME);

	if (!stat)
		return 0;
	/* In a time namespace whose boot clock began later, it is a negative time that wrapped. */
	return (booted + (int64_t)(ticks * (NS_PER_S / sysconf(_SC_CLK_TCK)))) / NS_PER_S;
}

void filters_add_pid_namespace(json_object *params)
{
	struct stat namespace;
	int64_t since;

	if (!proc_shows_our_namespace() || stat("/proc/self/ns/pid", &namespace))
		return;
	param_set(params, pid_namespace, namespace.st_ino);
	/* The kernel gives a dead namespace's number to the next one. */
	since = init_started();
	if (since)
		param_set(params, pid_namespace_since, since);
}
