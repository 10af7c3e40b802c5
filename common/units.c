#include "common/units.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/clock.h"

struct unit {
	uint64_t scale;
	const char *names[7]; /* the first is the one that is printed */
};

/* Largest first. */
static const struct unit time_units[] = {
	{ 604800 * NS_PER_S, { "w", "wk", "week", "weeks" } },
	{ 86400 * NS_PER_S, { "d", "day", "days" } },
	{ 3600 * NS_PER_S, { "h", "hr", "hrs", "hour", "hours" } },
	{ 60 * NS_PER_S, { "m", "min", "mins", "minute", "minutes" } },
	{ NS_PER_S, { "s", "sec", "secs", "second", "seconds", "" } },
	{ NS_PER_MS, { "ms", "msec", "millisecond", "milliseconds" } },
	{ 1000, { "us", "usec", "microsecond", "microseconds" } },
	{ 1, { "ns", "nsec", "nanosecond", "nanoseconds" } },
	{ 0 },
};

static const struct unit size_units[] = {
	{ UINT64_C(1) << 40, { "T", "Ti", "TB", "TiB", "terabyte", "terabytes" } },
	{ 1 << 30, { "G", "Gi", "GB", "GiB", "gigabyte", "gigabytes" } },
	{ 1 << 20, { "M", "Mi", "MB", "MiB", "megabyte", "megabytes" } },
	{ 1 << 10, { "K", "Ki", "KB", "KiB", "kilobyte", "kilobytes" } },
	{ 1, { "", "B", "byte", "bytes" } },
	{ 0 },
};

static const char *skip_spaces(const char *text)
{
	while (g_unichar_isspace(g_utf8_get_char_validated(text, -1)))
		text = g_utf8_next_char(text);
	return text;
}

static uint64_t find_scale(const struct unit *unit, const char *name, size_t length)
{
	for (; unit->scale; unit++)
		for (const char *const *known = unit->names; *known; known++)
			if (strlen(*known) == length && !g_ascii_strncasecmp(*known, name, length))
				return unit->scale;
	return 0;
}

/* Reads one number with its unit, and moves `*text` past them and the spaces that follow. */
static int read_term(const char **text, const struct unit *units, uint64_t *value, bool *bare)
{
	const char *at = *text;
	uint64_t whole = 0, scale;
	long double fraction = 0, place = 1;
	size_t length = 0;

	if (!g_ascii_isdigit(at[*at == '.']))
		return -EINVAL;
	for (; g_ascii_isdigit(*at); at++)
		if (__builtin_mul_overflow(whole, 10, &whole) ||
		    __builtin_add_overflow(whole, *at - '0', &whole))
			return -ERANGE;
	if (*at == '.')
		for (at++; g_ascii_isdigit(*at); at++)
			fraction += (*at - '0') * (place /= 10);
	at = skip_spaces(at);
	while (g_ascii_isalpha(at[length]))
		length++;
	scale = find_scale(units, at, length);
	if (!scale)
		return -EINVAL;
	if (__builtin_mul_overflow(whole, scale, value) ||
	    __builtin_add_overflow(*value, llroundl(fraction * scale), value))
		return -ERANGE;
	*bare = !length;
	*text = skip_spaces(at + length);
	return 0;
}

int units_parse_duration(const char *text, int64_t *ns)
{
	int64_t total = 0;
	bool first = true, bare;

	text = skip_spaces(text);
	do {
		uint64_t term;
		int result = read_term(&text, time_units, &term, &bare);

		if (result)
			return result;
		/* The 30 of "1h30" would be taken for seconds, and "1 000s" for one. */
		if (bare && (!first || *text))
			return -EINVAL;
		if (__builtin_add_overflow(total, term, &total))
			return -ERANGE;
		first = false;
	} while (*text);
	*ns = total;
	return 0;
}

int units_parse_size(const char *text, uint64_t *bytes)
{
	uint64_t value;
	bool bare;
	int result;

	text = skip_spaces(text);
	result = read_term(&text, size_units, &value, &bare);
	if (result)
		return result;
	if (*text)
		return -EINVAL;
	*bytes = value;
	return 0;
}

__attribute__((format(printf, 1, 2))) static struct short_text format(const char *pattern, ...)
{
	struct short_text result;
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(result.text, sizeof(result.text), pattern, arguments);
	va_end(arguments);
	return result;
}

/* Three significant digits, with the first of the NULL-ended `suffixes` that needs no more. */
static struct short_text format_scaled(double value, double base, const char *const *suffixes)
{
	bool whole = value == rint(value);
	int decimals;

	if (!isfinite(value))
		return format("-");
	for (; fabs(value) >= 999.5 && suffixes[1]; suffixes++) {
		value /= base;
		whole = false;
	}
	decimals = whole || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
	return format("%.*f%s", decimals, value, *suffixes);
}

struct short_text units_duration(double ns)
{
	static const char *const suffixes[] = { " ns", " us", " ms", " s", NULL };
	const char *sign = ns < 0 ? "-" : "";
	long long seconds;

	if (!isfinite(ns) || fabs(ns) < 100.0 * NS_PER_S)
		return format_scaled(ns, 1000, suffixes);
	seconds = llround(fabs(ns) / NS_PER_S);
	if (seconds < 3600)
		return format("%s%lldm %02llds", sign, seconds / 60, seconds % 60);
	if (seconds < 86400)
		return format("%s%lldh %02lldm", sign, seconds / 3600, seconds / 60 % 60);
	return format("%s%lldd %02lldh", sign, seconds / 86400, seconds / 3600 % 24);
}

struct short_text units_size(double bytes)
{
	static const char *const suffixes[] = { " B", " KiB", " MiB", " GiB", " TiB", NULL };

	return format_scaled(bytes, 1024, suffixes);
}

struct short_text units_value(double value, const char *unit)
{
	static const char *const suffixes[] = { "", "k", "M", "G", "T", "P", "E", NULL };

	return g_strcmp0(unit, "ns") ? format_scaled(value, 1000, suffixes) : units_duration(value);
}

struct short_text units_percent(double share)
{
	if (!isfinite(share))
		return format("-");
	return share > 0 && share < 0.0005 ? format("<0.1%%") : format("%.1f%%", share * 100);
}

static struct short_text format_exact(uint64_t value, const struct unit *unit)
{
	while (unit->scale > 1 && (!value || value % unit->scale))
		unit++;
	return format("%" PRIu64 "%s", value / unit->scale, unit->names[0]);
}

struct short_text units_exact_duration(int64_t ns)
{
	return ns ? format_exact(ns, time_units) : format("0s");
}

struct short_text units_exact_size(uint64_t bytes)
{
	return format_exact(bytes, size_units);
}
