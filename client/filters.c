#include "client/filters.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"

const struct command_option filter_options[] = {
	{ "event", OPTION_TEXT, "NAME", .letter = 'e',
	  .help = "which event (default: the daemon's best for cache misses)" },
	{ "pid", OPTION_POSITIVE, "N", .letter = 'p', .help = "one process, running or gone" },
	{ "comm", OPTION_TEXT, "NAME",
	  .help = "processes of this name; here and below, * and ? match" },
	{ "cgroup", OPTION_TEXT, "NAME",
	  .help = "a cgroup and those below it, by path, unit or container" },
	{ "object", OPTION_OBJECT, "FILE", .help = "one program or library, by path or file name" },
	{ "symbol", OPTION_TEXT, "NAME", .help = "one function" },
	{ "kernel", OPTION_FLAG, .help = "only samples in the kernel" },
	{ "user", OPTION_FLAG, .help = "only samples in user mode" },
	{ "limit", OPTION_COUNT, "N", .help = "at most N rows; 0 for every row" },
	{ 0 },
};

const struct command_option filter_range_options[] = {
	{ "since", OPTION_TIME, "TIME",
	  .help = "from (default: an hour ago; with --pid, its start)" },
	{ "until", OPTION_TIME, "TIME", .help = "to (default: now)" },
	{ "record", OPTION_TEXT, "NAME",
	  .help = "this recording in place of the history; last is the latest" },
	{ 0 },
};

/* NSpid lists one number for each namespace from that of /proc down to ours. */
static bool proc_shows_our_namespace(void)
{
	g_autofree char *status = NULL;
	const char *numbers;

	if (!g_file_get_contents("/proc/self/status", &status, NULL, NULL))
		return false;
	numbers = strstr(status, "\nNSpid:\t");
	if (!numbers)
		return false;
	numbers += strlen("\nNSpid:\t");
	return numbers[strspn(numbers, "0123456789")] == '\n';
}

/* In epoch seconds; 0 if /proc does not say. */
static int64_t init_started(void)
{
	enum {
		START_TIME_AFTER_COMM = 20
	};
	g_autofree char *stat = NULL;
	g_auto(GStrv) fields = NULL;
	int64_t booted = clock_wall() - clock_read(CLOCK_BOOTTIME);
	uint64_t ticks;

	if (!g_file_get_contents("/proc/1/stat", &stat, NULL, NULL) || !strrchr(stat, ')'))
		return 0;
	fields = g_strsplit(strrchr(stat, ')'), " ", -1);
	if (g_strv_length(fields) <= START_TIME_AFTER_COMM)
		return 0;
	ticks = g_ascii_strtoull(fields[START_TIME_AFTER_COMM], NULL, 10);
	/* In a time namespace whose boot clock began later, it is a negative time that wrapped. */
	return (booted + (int64_t)(ticks * (NS_PER_S / sysconf(_SC_CLK_TCK)))) / NS_PER_S;
}

void filters_add_pid_namespace(json_object *params)
{
	struct stat namespace;
	int64_t since;

	if (!proc_shows_our_namespace() || stat("/proc/self/ns/pid", &namespace))
		return;
	json_set_int(params, "pid_namespace", namespace.st_ino);
	/* The kernel gives a dead namespace's number to the next one. */
	since = init_started();
	if (since)
		json_set_int(params, "pid_namespace_since", since);
}
