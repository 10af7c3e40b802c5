#include "client/values.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/moment.h"

int value_resolve_time(const char *what, const char *text, char **resolved, struct error *error)
{
	g_autofree char *with_zone = g_strconcat(text, " UTC", NULL);
	int64_t now = clock_wall(), ns;

	if (!moment_parse(text, now, &ns)) {
		*resolved =
			g_strdup_printf("@%" PRId64 ".%09" PRId64, ns / NS_PER_S, ns % NS_PER_S);
		return 0;
	}
	/* Passed on, it would be read in the daemon's zone. */
	if (!moment_parse(with_zone, now, &ns))
		return error_set(error, EINVAL,
				 "--%s '%s' is skipped or repeated when the clocks change here; "
				 "add the offset, such as +01:00",
				 what, text);
	*resolved = g_strdup(text);
	return 0;
}

static int store_time(const char *name, const char *text, json_object *object, const char *key,
		      struct error *error)
{
	g_autofree char *resolved = NULL;
	int64_t now = clock_wall(), ns;
	int result = value_resolve_time(name, text, &resolved, error);

	if (result)
		return result;
	if (g_str_equal(name, "since") && !moment_parse(text, now, &ns) && ns > now + NS_PER_S)
		return error_set(error, EINVAL,
				 "--since '%s' is %s, which is still to come; give an earlier "
				 "time, such as 'yesterday %s'",
				 text, moment_format(ns / NS_PER_S).text,
				 moment_format_clock(ns / NS_PER_S).text);
	json_set_text(object, key, resolved);
	return 0;
}

static bool store_whole(const char *text, int64_t least, json_object *object, const char *key)
{
	gint64 number;

	if (!g_ascii_string_to_signed(text, 10, least, INT32_MAX, &number, NULL))
		return false;
	json_set_int(object, key, number);
	return true;
}

static int store_side(const char *name, const char *text, json_object *object, const char *key,
		      struct error *error)
{
	g_auto(GStrv) ends = g_strsplit(text, "..", 2);
	g_autofree char *from = NULL, *to = NULL, *range = NULL;
	int result = 0;

	if (g_strv_length(ends) == 2) {
		result = value_resolve_time(name, ends[0], &from, error)
				 ?: value_resolve_time(name, ends[1], &to, error);
		range = g_strconcat(from ?: "", "..", to, NULL);
	}
	json_set_text(object, key, range ?: text);
	return result;
}

static bool store_number(const char *text, json_object *object, const char *key)
{
	char *end;
	double number = g_ascii_strtod(text, &end);

	if (end == text || end[*end == '%'] || !isfinite(number) || number < 0)
		return false;
	json_set_double(object, key, number);
	return true;
}

static bool store_duration(const char *text, json_object *object, const char *key)
{
	int64_t ns;

	if (units_parse_duration(text, &ns) || !ns)
		return false;
	json_set_double(object, key, (double)ns / NS_PER_S);
	return true;
}

static void store_list(const char *text, json_object *object, const char *key)
{
	g_autoptr(GString) list = g_string_new(json_get_text(object, key));
	g_auto(GStrv) items = g_strsplit(text, ",", -1);

	for (char **item = items; *item; item++)
		if (*g_strstrip(*item))
			g_string_append_printf(list, "%s%s", list->len ? "," : "", *item);
	json_set_text(object, key, list->str);
}

/* The daemon knows a file by the path that the kernel gives it: absolute, with no links. */
static void store_object(const char *text, json_object *object, const char *key)
{
	g_autofree char *path = strchr(text, '/') ? realpath(text, NULL) : NULL;

	if (!path && (g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../")))
		path = g_canonicalize_filename(text, NULL);
	json_set_text(object, key, path ? path : text);
}

int value_store(const struct command_option *option, const char *text, json_object *object,
		struct error *error)
{
	g_autofree char *key = g_strdelimit(g_strdup(option->name), "-", '_');
	const char *wanted = NULL;

	switch (option->kind) {
	case OPTION_FLAG:
		json_set_bool(object, key, true);
		break;
	case OPTION_TEXT:
	case OPTION_FORMAT:
		json_set_text(object, key, text);
		break;
	case OPTION_COUNT:
		wanted = store_whole(text, 0, object, key) ? NULL : "a whole number, 0 or more";
		break;
	case OPTION_POSITIVE:
		wanted = store_whole(text, 1, object, key) ? NULL : "a whole number, 1 or more";
		break;
	case OPTION_NUMBER:
		wanted = store_number(text, object, key) ? NULL : "a number, such as 2.5";
		break;
	case OPTION_DURATION:
		wanted = store_duration(text, object, key) ? NULL : "a duration, such as 10s or 5m";
		break;
	case OPTION_TIME:
		return store_time(option->name, text, object, key, error);
	case OPTION_SIDE:
		return store_side(option->name, text, object, key, error);
	case OPTION_LIST:
		store_list(text, object, key);
		break;
	case OPTION_OBJECT:
		store_object(text, object, key);
		break;
	}
	if (wanted)
		return error_set(error, EINVAL, "--%s cannot be '%.80s'; give %s", option->name,
				 text, wanted);
	return 0;
}
