/* Reads and writes each type of setting. */
#include <errno.h>
#include <glib.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/units.h"
#include "config/address.h"
#include "config/setting.h"

#define LIST_SEPARATORS ",; \t[]\"'"

static bool is_one_of(const char *text, const char *const *words)
{
	for (; *words; words++)
		if (!g_ascii_strcasecmp(text, *words))
			return true;
	return false;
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

	/* 49.0 is whole, but 1.000 is a thousand in half the world. */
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

const struct setting_kind setting_cpus = { parse_cpus, format_text, true };
const struct setting_kind setting_address = { parse_address, format_text, true };
const struct setting_kind setting_text = { parse_text, format_text, true };
const struct setting_kind setting_optional = { parse_optional, format_text, true };
const struct setting_kind setting_list = { parse_list, format_text, true };
const struct setting_kind setting_switch = { parse_switch, format_switch, false };
const struct setting_kind setting_hertz = { parse_hertz, format_hertz, false };
const struct setting_kind setting_seconds = { parse_seconds, format_seconds, false };
const struct setting_kind setting_size = { parse_size, format_size, false };
