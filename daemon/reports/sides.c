#include "reports/sides.h"

#include <string.h>

#include "common/clock.h"
#include "common/moment.h"
#include "query/named_moments.h"

#define SIDE_FORMS \
	"give FROM..TO, a recording's name, pid:N, build:BUILD_ID, or boot:0, boot:-1 and so on"
#define SHORTEST_BUILD_ID 6

static int parse_range(struct query *query, const char *what, const char *text,
		       struct selection *selection)
{
	const char *dots = strstr(text, "..");
	g_autofree char *since = g_strstrip(g_strndup(text, dots - text));
	g_autofree char *until = g_strstrip(g_strdup(dots + 2));

	return selection_parse_range(query, selection, what, *since ? since : NULL,
				     *until ? until : NULL);
}

static int parse_boot(struct query *query, const char *what, const char *number,
		      struct selection *selection)
{
	g_autoptr(GArray) starts = reader_boots(query_reader(query));
	int64_t back;

	if (!g_ascii_string_to_signed(number, 10, 1 - (int64_t)starts->len, 0, &back, NULL))
		return error_set(&query->error, EINVAL,
				 "%s: there is no boot:%.20s: 0 is this one, -1 the one before, "
				 "and the history holds %u",
				 what, number, starts->len);
	selection->since = g_array_index(starts, int64_t, -back);
	selection->until = back ? g_array_index(starts, int64_t, -back - 1) : INT64_MAX;
	selection->has_range = true;
	return 0;
}

static bool parse_pid(const char *number, struct selection *selection)
{
	uint64_t pid;

	if (!g_ascii_string_to_unsigned(number, 10, 1, INT32_MAX, &pid, NULL))
		return false;
	selection->pid = pid;
	return true;
}

static int parse_build(struct query *query, const char *what, const char *id,
		       struct selection *selection)
{
	if (strlen(id) < SHORTEST_BUILD_ID || id[strspn(id, "0123456789abcdefABCDEF")])
		return error_set(
			&query->error, EINVAL,
			"%s: '%.100s' is not a build id: give %d or more of the hex digits "
			"that `cachectl query --by object` shows",
			what, id, SHORTEST_BUILD_ID);
	selection->build_id = id;
	selection->since = 0;
	return 0;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

int side_parse(struct query *query, const char *what, struct selection *selection)
{
	const char *text = json_get_text(query->params, what);
	bool understood;

	if (!text)
		return error_set(&query->error, EINVAL, "%s is missing: " SIDE_FORMS, what);
	if (strstr(text, ".."))
		return parse_range(query, what, text, selection);
	if (after(text, "boot:"))
		return parse_boot(query, what, after(text, "boot:"), selection);
	if (after(text, "build:"))
		return parse_build(query, what, after(text, "build:"), selection);
	if (after(text, "pid:"))
		understood = parse_pid(after(text, "pid:"), selection);
	else
		understood = selection_use_recording(query, selection, text) == 0;
	if (understood)
		return 0;
	return query_check(query)
		       ?: error_set(&query->error, EINVAL, "%s: what is '%.100s'? " SIDE_FORMS,
				    what, text);
}

char *side_describe(struct query *query, const char *what, const struct selection *selection)
{
	const char *text = json_get_text(query->params, what);

	if (!strstr(text, ".."))
		return g_strdup_printf("for '%.100s'", text);
	/* The client has turned the times that were typed into epochs. */
	if (selection->until == INT64_MAX)
		return g_strdup_printf("since %s",
				       moment_format_zoned(selection->since / NS_PER_S).text);
	return g_strdup_printf("from %s to %s",
			       moment_format_zoned(selection->since / NS_PER_S).text,
			       moment_format_zoned(selection->until / NS_PER_S).text);
}

bool side_is_run(struct query *query, const char *what)
{
	const char *text = json_get_text(query->params, what);
	g_auto(GStrv) ends = g_strsplit(text, "..", 2);
	int64_t time;

	if (!strstr(text, ".."))
		return !after(text, "boot:") && !after(text, "build:");
	return mark_find(query, g_strstrip(ends[0]), &time) &&
	       mark_find(query, g_strstrip(ends[1]), &time);
}
