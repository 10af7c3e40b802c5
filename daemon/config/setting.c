#include "config/setting.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/paths.h"
#include "common/units.h"
#include "config/address.h"

#define LIST_SEPARATORS ",; \t[]\"'"
#define LEAST_PERCENT 0.01

static bool is_one_of(const char *text, const char *const *words)
{
	g_autofree char *lower = g_ascii_strdown(text, -1);

	return g_strv_contains(words, lower);
}

static bool means_on(const char *text)
{
	return is_one_of(text, (const char *[]){ "on", "yes", "y", "true", "1", "enabled", NULL });
}

static bool means_off(const char *text)
{
	return is_one_of(
		text, (const char *[]){ "off", "no", "n", "false", "0", "disabled", "none", NULL });
}

static int parse_text(const struct setting *setting, const char *text, void *member,
		      struct error *error)
{
	char **value = member;

	if (!*text && setting->initial)
		return error_set(error, EINVAL, "one such as %s", setting->initial);
	if (setting->most && strlen(text) > setting->most)
		return error_set(error, EINVAL, "one of at most %" PRIu64 " bytes", setting->most);
	if (strpbrk(text, "\r\n"))
		return error_set(error, EINVAL, "one without a line break");
	g_free(*value);
	*value = *text ? g_strdup(text) : NULL;
	return 0;
}

static char *format_text(const void *member)
{
	return g_strdup(*(char *const *)member);
}

static int parse_optional(const struct setting *setting, const char *text, void *member,
			  struct error *error)
{
	return parse_text(setting, means_off(text) ? "" : text, member, error);
}

/* "a, b", "a b" and ["a", "b"] all become "a,b". */
static int parse_list(const struct setting *setting, const char *text, void *member,
		      struct error *error)
{
	g_auto(GStrv) words = g_strsplit_set(text, LIST_SEPARATORS, -1);
	g_autoptr(GString) list = g_string_new(NULL);

	for (char **word = words; *word; word++) {
		bool joined = !list->len || list->str[list->len - 1] == '=' || **word == '=';

		if (**word)
			g_string_append_printf(list, "%s%s", joined ? "" : ",", *word);
	}
	if (!g_ascii_strcasecmp(list->str, "auto"))
		g_string_ascii_down(list);
	return parse_text(setting, list->str, member, error);
}

/* As for curl, the scheme may be left out. An "ima:" word sets the policy on signatures. */
static bool is_server(const char *word)
{
	static const char *const schemes[] = { "http", "https", "ftp", "ftps", NULL };
	g_autofree char *url = g_strconcat(strstr(word, ":/") ? "" : "http://", word, NULL);
	g_autofree char *scheme = NULL;
	g_autofree char *host = NULL;

	if (g_str_has_prefix(word, "ima:") || g_str_has_prefix(word, "file:/"))
		return true;
	if (means_on(word) || means_off(word) ||
	    is_one_of(word, (const char *[]){ "auto", "default", "enable", "disable", "http",
					      "https", "http:", "https:", NULL }))
		return false;
	return g_uri_split_network(url, G_URI_FLAGS_NON_DNS, &scheme, &host, NULL, NULL) &&
	       is_one_of(scheme, schemes) && *host && !strpbrk(host, "$<>{}[]~");
}

/* The client wants spaces between, and would take "a,b" for one server. */
static int parse_servers(const struct setting *setting, const char *text, void *member,
			 struct error *error)
{
	g_auto(GStrv) words = g_regex_split_simple("[,;]*[ \t]+|[,;](?=\\w+://|$)",
						   means_off(text) ? "" : text, G_REGEX_RAW, 0);
	g_autoptr(GString) list = g_string_new(NULL);

	for (char **word = words; *word; word++) {
		if (**word && (!is_server(*word) || strchr(*word, '"')))
			return error_set(error, EINVAL,
					 "URLs with spaces between, such as "
					 "https://debuginfod.example.org, or off");
		if (**word)
			g_string_append_printf(list, "%s%s", list->len ? " " : "", *word);
	}
	return parse_text(setting, list->str, member, error);
}

static int parse_switch(const struct setting *setting G_GNUC_UNUSED, const char *text, void *member,
			struct error *error)
{
	if (!means_on(text) && !means_off(text))
		return error_set(error, EINVAL, "on or off");
	*(bool *)member = means_on(text);
	return 0;
}

static char *format_switch(const void *member)
{
	return g_strdup(*(const bool *)member ? "on" : "off");
}

static int parse_hertz(const struct setting *setting, const char *text, void *member,
		       struct error *error)
{
	char *unit;
	uint64_t hertz = g_ascii_strtoull(text, &unit, 10);

	/* Accept 49.0, but not 1.000, which means a thousand in many countries. */
	if (*unit == '.' && strspn(unit + 1, "0") < 3)
		unit += 1 + strspn(unit + 1, "0");
	unit += strspn(unit, " ");
	if (!g_ascii_strcasecmp(unit, "khz") && hertz <= setting->most)
		hertz *= 1000;
	else if (*unit && g_ascii_strcasecmp(unit, "hz") != 0)
		hertz = 0;
	if (hertz < setting->least || hertz > setting->most)
		return error_set(error, EINVAL, "a whole number from %" PRIu64 " to %" PRIu64,
				 setting->least, setting->most);
	*(unsigned int *)member = hertz;
	return 0;
}

static char *format_hertz(const void *member)
{
	return g_strdup_printf("%u", *(const unsigned int *)member);
}

static int parse_seconds(const struct setting *setting, const char *text, void *member,
			 struct error *error)
{
	int64_t ns;

	if (units_parse_duration(text, &ns) || ns % NS_PER_S || (uint64_t)ns < setting->least ||
	    (uint64_t)ns > setting->most)
		return error_set(error, EINVAL, "whole seconds from %s to %s, such as %s",
				 units_exact_duration(setting->least).text,
				 units_exact_duration(setting->most).text, setting->initial);
	*(int64_t *)member = ns;
	return 0;
}

static char *format_seconds(const void *member)
{
	return g_strdup(units_exact_duration(*(const int64_t *)member).text);
}

static int parse_size(const struct setting *setting, const char *text, void *member,
		      struct error *error)
{
	uint64_t bytes;

	if (units_parse_size(text, &bytes) || bytes < setting->least || bytes > setting->most)
		return error_set(error, EINVAL, "a size from %s to %s, such as %s",
				 units_exact_size(setting->least).text,
				 units_exact_size(setting->most).text, setting->initial);
	*(uint64_t *)member = bytes;
	return 0;
}

static char *format_size(const void *member)
{
	return g_strdup(units_exact_size(*(const uint64_t *)member).text);
}

/* A comma is a decimal point, since no thousands are in range. 0 is not taken to mean no limit. */
static int parse_percent(const struct setting *setting G_GNUC_UNUSED, const char *text,
			 void *member, struct error *error)
{
	size_t length = strspn(text, " +-0123456789.,eE");
	g_autofree char *number = g_strstrip(g_strdelimit(g_strndup(text, length), ",", '.'));
	char *rest;
	double percent = g_ascii_strtod(number, &rest);

	if (is_one_of(text, (const char *[]){ "off", "none", "unlimited", NULL }))
		percent = 100;
	else if (*rest || !is_one_of(text + length, (const char *[]){ "", "%", "percent", NULL }))
		percent = 0;
	if (percent < LEAST_PERCENT || percent > 100)
		return error_set(error, EINVAL,
				 "a percentage of all the host's CPUs together, from %g to 100, "
				 "such as 0.5 or 2%%; 100 is no limit",
				 LEAST_PERCENT);
	*(double *)member = percent;
	return 0;
}

static char *format_percent(const void *member)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	return g_strdup(g_ascii_formatd(text, sizeof(text), "%.15g", *(const double *)member));
}

static int parse_address(const struct setting *setting, const char *text, void *member,
			 struct error *error)
{
	g_autofree char *whole = NULL;
	union address address;

	if (!*text || means_off(text))
		return parse_text(setting, "", member, error);
	if (address_parse(text, &address) < 0)
		return error_set(error, EINVAL,
				 "a port such as 9464, a numeric address and port such as "
				 "0.0.0.0:9464 or [::1]:9464, or off");
	whole = address_format(&address);
	return parse_text(setting, whole, member, error);
}

/* Appends "3" or "0-7". */
static bool append_cpu_range(GString *list, const char *range, uint64_t highest)
{
	g_auto(GStrv) ends = g_strsplit(range, "-", 2);
	guint64 first, last;

	if (!g_ascii_string_to_unsigned(ends[0], 10, 0, highest, &first, NULL) ||
	    !g_ascii_string_to_unsigned(ends[1] ?: ends[0], 10, first, highest, &last, NULL))
		return false;
	g_string_append_printf(list, "%s%" PRIu64, list->len ? "," : "", first);
	if (last > first)
		g_string_append_printf(list, "-%" PRIu64, last);
	return true;
}

static int parse_cpus(const struct setting *setting, const char *text, void *member,
		      struct error *error)
{
	g_autoptr(GRegex) dash = g_regex_new("\\s*(-|\u2013)\\s*", G_REGEX_RAW, 0, NULL);
	g_autofree char *plain = g_regex_replace_literal(dash, text, -1, 0, "-", 0, NULL);
	g_auto(GStrv) ranges = g_strsplit_set(plain, LIST_SEPARATORS, -1);
	g_autoptr(GString) list = g_string_new(NULL);

	if (!g_ascii_strcasecmp(text, "all"))
		return parse_text(setting, "", member, error);
	for (char **range = ranges; *range; range++)
		if (**range && !append_cpu_range(list, *range, setting->most))
			return error_set(error, EINVAL,
					 "all, or numbers and rising ranges up to %" PRIu64
					 ", such as 0-7,16",
					 setting->most);
	return parse_text(setting, list->str, member, error);
}

static const struct setting_kind cpus_kind = { parse_cpus, format_text, true };
static const struct setting_kind address_kind = { parse_address, format_text, true };
static const struct setting_kind text_kind = { parse_text, format_text, true };
static const struct setting_kind optional_kind = { parse_optional, format_text, true };
static const struct setting_kind servers_kind = { parse_servers, format_text, true };
static const struct setting_kind list_kind = { parse_list, format_text, true };
static const struct setting_kind switch_kind = { parse_switch, format_switch, false };
static const struct setting_kind hertz_kind = { parse_hertz, format_hertz, false };
static const struct setting_kind seconds_kind = { parse_seconds, format_seconds, false };
static const struct setting_kind size_kind = { parse_size, format_size, false };
static const struct setting_kind percent_kind = { parse_percent, format_percent, false };

#define MEMBER(name) offsetof(struct config, name)

/* A new setting is a member of struct config, a row here and a row in docs/configuration.md. */
const struct setting settings[] = {
	{ "socket", "PATH", &text_kind, MEMBER(socket), .initial = DEFAULT_SOCKET,
	  .most = sizeof((struct sockaddr_un){ 0 }.sun_path) - 1, .help = "the query socket" },
	{ "state-dir", "DIR", &text_kind, MEMBER(state_dir), .initial = "/var/lib/cachemon",
	  .help = "holds cachemon.db; made if missing" },
	{ "events", "LIST", &list_kind, MEMBER(events), .initial = "auto",
	  .help = "comma-separated; NAME/period=N/ fixes a period" },
	{ "rate", "HZ", &hertz_kind, MEMBER(rate), .initial = "99", .least = 1, .most = 50000,
	  .help = "samples a second to aim for, per busy CPU and event" },
	{ "interval", "DURATION", &seconds_kind, MEMBER(interval), .initial = "10s",
	  .least = NS_PER_S, .most = 3600 * NS_PER_S, .help = "width of the finest stored bucket" },
	{ "only-cgroup", "DIR", &text_kind, MEMBER(only_cgroup), .unset = "the whole host",
	  .help = "sample only this cgroup v2 directory and those below it" },
	{ "container-logs", "DIR", &text_kind, MEMBER(container_logs),
	  .initial = "/var/log/containers",
	  .help = "the kubelet's links, whose names give pods and containers" },
	{ "cpus", "LIST", &cpus_kind, MEMBER(cpus), .unset = "all", .most = 8191,
	  .help = "the CPUs to sample, such as 0-7,16" },
	{ "stacks", "on|off", &switch_kind, MEMBER(stacks), .initial = "on",
	  .help = "call stacks" },
	{ "unwind-memory", "SIZE", &size_kind, MEMBER(unwind_memory), .initial = "16M",
	  .least = 1 << 20, .most = 64 << 20,
	  .help = "for unwind tables; rounded down to a power of two" },
	{ "runtimes", "on|off", &switch_kind, MEMBER(runtimes), .initial = "on",
	  .help = "read Python's and Java's functions from their memory" },
	{ "probes", "on|off", &switch_kind, MEMBER(probes), .initial = "on",
	  .help = "time reads of sampled addresses, for mem-wait" },
	{ "count-instructions", "on|off", &switch_kind, MEMBER(count_instructions), .initial = "on",
	  .help = "count each process's instructions and cycles too" },
	{ "max-disk", "SIZE", &size_kind, MEMBER(max_disk), .initial = "256M", .least = 1 << 20,
	  .most = UINT64_C(1) << 44, .help = "cap on the whole state directory" },
	{ "max-cpu", "PERCENT", &percent_kind, MEMBER(max_cpu), .initial = "1",
	  .help = "of all CPUs; past it, stacks and then the rate are thinned" },
	{ "run-as", "USER", &text_kind, MEMBER(run_as), .unset = "cachemon, else nobody",
	  .help = "owner of the state directory and of the unprivileged roles" },
	{ "debuginfod", "URLS", &servers_kind, MEMBER(debuginfod), .unset = "off",
	  .help = "servers to ask for missing debug information" },
	{ "metrics", "[ADDR:]PORT", &address_kind, MEMBER(metrics), .unset = "off",
	  .help = "serve /metrics over HTTP; a bare port is on loopback" },
	{ "metrics-detail", "on|off", &switch_kind, MEMBER(metrics_detail), .initial = "off",
	  .help = "serve symbols and profiles there too" },
	{ "metrics-token-file", "FILE", &optional_kind, MEMBER(metrics_token_file),
	  .unset = "no token", .help = "holds the bearer token that scrapers must give" },
	{ "ignore-kernel-version", "on|off", &switch_kind, MEMBER(ignore_kernel_version),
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
