#include "pmu/spec.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/spelling.h"

#define MAX_TEXT 200
#define MAX_PERIOD UINT64_C(1000000000000)

GStrv pmu_split_list(const char *list)
{
	g_autoptr(GStrvBuilder) items = g_strv_builder_new();
	const char *start = list;
	bool inside = false;

	for (const char *at = list;; at++) {
		g_autofree char *item = NULL;

		/* No term starts with a comma, so a slash before one always closes. */
		if (*at == '/')
			inside = !inside && at[1] != ',';
		if (*at && (*at != ',' || inside))
			continue;
		item = g_strstrip(g_strndup(start, at - start));
		if (*item)
			g_strv_builder_add(items, item);
		if (!*at)
			return g_strv_builder_end(items);
		start = at + 1;
	}
}

bool spec_same_name(const char *a, const char *b)
{
	for (; *a && *b; a++, b++)
		if (!spelling_same_letter(*a, *b))
			return false;
	return *a == *b;
}

static bool parse_number(const char *text, uint64_t *number)
{
	bool hex = !g_ascii_strncasecmp(text, "0x", 2);

	return g_ascii_string_to_unsigned(hex ? text + 2 : text, hex ? 16 : 10, 0, UINT64_MAX,
					  number, NULL);
}

/* Cuts ":u", or the "u" of "/u", off the end of `text`. */
static void take_modifiers(char *text, char mark, struct spec *spec)
{
	char *at = strrchr(text, mark);

	if (!at || !at[1] || *spec->modifiers || at[1 + strspn(at + 1, "ukp")] ||
	    strlen(at + 1) >= sizeof(spec->modifiers))
		return;
	g_strlcpy(spec->modifiers, at + 1, sizeof(spec->modifiers));
	at[mark == '/'] = '\0';
}

/* Takes the period out of `list`, and adds the other terms to `kept`. */
static int sort_terms(const char *list, GString *kept, struct spec *spec, struct error *error)
{
	g_auto(GStrv) terms = g_strsplit_set(list, ",/", -1);

	for (char **each = terms; *each; each++) {
		const char *term = g_strstrip(*each);

		if (g_str_has_prefix(term, "freq="))
			return error_set(error, EINVAL, "set a frequency with --rate, not freq=");
		if (g_ascii_strncasecmp(term, "period=", strlen("period="))) {
			g_string_append_printf(kept, "%s%s", kept->len && *term ? "," : "", term);
			continue;
		}
		if (!parse_number(term + strlen("period="), &spec->period) || !spec->period ||
		    spec->period > MAX_PERIOD)
			return error_set(error, EINVAL,
					 "the period must be a whole number from 1 to %" PRIu64,
					 MAX_PERIOD);
	}
	return 0;
}

static int parse_parts(char *text, struct spec *spec, struct error *error)
{
	g_autoptr(GString) terms = g_string_new("");
	g_autofree char *name = NULL;
	char *slash;
	bool device = false;

	take_modifiers(text, ':', spec);
	take_modifiers(text, '/', spec);
	slash = strchr(text, '/');
	if (slash) {
		int result = sort_terms(slash + 1, terms, spec, error);

		if (result)
			return result;
		if (slash == text || !g_str_has_suffix(slash + 1, "/"))
			return error_set(error, EINVAL, "write NAME/period=N/ or PMU/TERM=N,.../");
		device = terms->len || !spec->period || slash[1] == '/';
		*slash = '\0';
		take_modifiers(text, ':', spec);
	}
	name = device ? g_strdup_printf("%s/%s/", text, terms->str) : g_strdup(text);
	if (strlen(name) + 1 + strlen(spec->modifiers) >= SPEC_SIZE)
		return error_set(error, EINVAL,
				 "a name has at most %zu characters; try the shorter rNNNN",
				 SPEC_SIZE - 2);
	g_strlcpy(spec->name, name, SPEC_SIZE);
	g_strlcpy(spec->device, device ? text : "", SPEC_SIZE);
	g_strlcpy(spec->terms, terms->str, SPEC_SIZE);
	return 0;
}

int spec_parse(const char *text, struct spec *spec, struct error *error)
{
	char copy[MAX_TEXT + 1];
	int result;

	*spec = (struct spec){ 0 };
	if (g_strlcpy(copy, text, sizeof(copy)) > MAX_TEXT)
		return error_set(error, EINVAL, "%.40s...: too long for an event's name", text);
	result = parse_parts(g_strstrip(copy), spec, error);
	return result ? error_set(error, -result, "%s: %s", text, error->text) : 0;
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
	if (g_str_equal(name, "config"))
		return &attr->config;
	if (g_str_equal(name, "config1"))
		return &attr->config1;
	return g_str_equal(name, "config2") ? &attr->config2 : NULL;
}

/* Spreads `value` over the bits of a format such as "config:0-7,32-35". False if it cannot. */
static bool deposit(const char *format, uint64_t value, struct perf_event_attr *attr)
{
	g_auto(GStrv) parts = g_strsplit_set(format, ":,", -1);
	__u64 *field = parts[0] ? config_field(attr, parts[0]) : NULL;

	if (!field)
		return false;
	for (char **range = parts + 1; *range; range++) {
		char *end;
		unsigned long bit = strtoul(*range, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 10) : bit;

		for (; bit <= last && bit < 64; bit++, value >>= 1)
			*field = (*field & ~(1ULL << bit)) | (value & 1) << bit;
	}
	return !value;
}

static int apply_field(const struct pmu_device *device, const char *term,
		       struct perf_event_attr *attr, struct error *error)
{
	const char *equals = strchrnul(term, '=');
	g_autofree char *key = g_ascii_strdown(term, equals - term);
	const char *format = g_hash_table_lookup(device->formats, key);
	__u64 *whole = config_field(attr, key);
	uint64_t value = 1;

	if (!format && !whole)
		return error_set(error, EINVAL,
				 "%s has no term or event '%s'; see format/ and events/ in "
				 "/sys/bus/event_source/devices/%s",
				 device->name, key, device->name);
	if (*equals && !parse_number(equals + 1, &value))
		return error_set(error, EINVAL, "%s needs a number, in decimal or after 0x", key);
	if (whole)
		*whole = value;
	else if (!deposit(format, value, attr))
		return error_set(error, EINVAL, "%s does not fit %s; give a smaller value", term,
				 format);
	return 0;
}

int spec_apply_terms(const struct pmu_device *device, const char *terms,
		     struct perf_event_attr *attr, struct error *error)
{
	g_autofree char *lower = g_ascii_strdown(terms, -1);
	g_auto(GStrv) list = g_strsplit(lower, ",", -1);
	int result = 0;

	for (char **term = list; *term && !result; term++) {
		const char *named = g_hash_table_lookup(device->events, *term);
		g_auto(GStrv) fields = g_strsplit(named ? named : *term, ",", -1);

		for (char **field = fields; *field && !result; field++)
			result = apply_field(device, *field, attr, error);
	}
	return result;
}
