#include <glib.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/paths.h"
#include "config/setting.h"

#define MEMBER(name) offsetof(struct config, name)

/* A new setting is a member of struct config, a row here and a row in docs/configuration.md. */
const struct setting settings[] = {
	{ "socket", "PATH", &setting_text, MEMBER(socket), .initial = DEFAULT_SOCKET,
	  .most = sizeof((struct sockaddr_un){ 0 }.sun_path) - 1, .help = "the query socket" },
	{ "state-dir", "DIR", &setting_text, MEMBER(state_dir), .initial = "/var/lib/cachemon",
	  .help = "holds cachemon.db; made if missing" },
	{ "events", "LIST", &setting_list, MEMBER(events), .initial = "auto",
	  .help = "comma-separated; NAME/period=N/ fixes a period" },
	{ "rate", "HZ", &setting_hertz, MEMBER(rate), .initial = "99", .least = 1, .most = 50000,
	  .help = "samples a second to aim for, per busy CPU and event" },
	{ "interval", "DURATION", &setting_seconds, MEMBER(interval), .initial = "10s",
	  .least = NS_PER_S, .most = 3600 * NS_PER_S, .help = "width of the finest stored bucket" },
	{ "only-cgroup", "DIR", &setting_text, MEMBER(only_cgroup), .unset = "the whole host",
	  .help = "sample only this cgroup v2 directory and those below it" },
	{ "cpus", "LIST", &setting_cpus, MEMBER(cpus), .unset = "all", .most = 8191,
	  .help = "the CPUs to sample, such as 0-7,16" },
	{ "stacks", "on|off", &setting_switch, MEMBER(stacks), .initial = "on",
	  .help = "call stacks" },
	{ "count-instructions", "on|off", &setting_switch, MEMBER(count_instructions),
	  .initial = "on", .help = "count each process's instructions and cycles too" },
	{ "max-disk", "SIZE", &setting_size, MEMBER(max_disk), .initial = "256M", .least = 1 << 20,
	  .most = UINT64_C(1) << 44, .help = "cap on the whole state directory" },
	{ "run-as", "USER", &setting_text, MEMBER(run_as), .unset = "cachemon, else nobody",
	  .help = "owner of the state directory and of the unprivileged roles" },
	{ "debuginfod", "URLS", &setting_optional, MEMBER(debuginfod), .unset = "off",
	  .help = "servers to ask for missing debug information" },
	{ "metrics", "[ADDR:]PORT", &setting_address, MEMBER(metrics), .unset = "off",
	  .help = "serve /metrics over HTTP; a bare port is on loopback" },
	{ "metrics-detail", "on|off", &setting_switch, MEMBER(metrics_detail), .initial = "off",
	  .help = "serve symbols and profiles there too" },
	{ "metrics-token-file", "FILE", &setting_optional, MEMBER(metrics_token_file),
	  .unset = "no token", .help = "holds the bearer token that scrapers must give" },
	{ "ignore-kernel-version", "on|off", &setting_switch, MEMBER(ignore_kernel_version),
	  .initial = "off", .help = "run on a kernel that is refused but has the fix backported" },
	{ 0 },
};

const struct setting *setting_find(const char *name)
{
	g_autofree char *plain = g_strdelimit(g_ascii_strdown(name, -1), "_ ", '-');

	for (const struct setting *setting = settings; setting->name; setting++)
		if (g_str_equal(setting->name, plain))
			return setting;
	return NULL;
}

int setting_apply(const struct setting *setting, const char *text, struct config *config,
		  struct error *error)
{
	int result = setting->kind->parse(setting, text, (char *)config + setting->offset, error);

	if (setting->offset == offsetof(struct config, events))
		g_clear_pointer(&config->events_origin, g_free);
	if (result && !*text)
		error_format(error, "%s has no value; give %s", setting->name, error->text);
	else if (result)
		error_format(error, "%s cannot be '%.160s'; give %s", setting->name, text,
			     error->text);
	return result;
}

char *setting_format(const struct setting *setting, const struct config *config)
{
	return setting->kind->format((const char *)config + setting->offset);
}
