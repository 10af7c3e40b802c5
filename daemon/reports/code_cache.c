#include "reports/code_cache.h"

#include "common/containers.h"
#include "common/units.h"

#define MAX_CACHES 8
#define USUAL_LINE_SIZE 64

static char *read_attribute(int cache, const char *name)
{
	g_autofree char *path =
		g_strdup_printf("/sys/devices/system/cpu/cpu0/cache/index%d/%s", cache, name);
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

static uint64_t read_number(int cache, const char *name)
{
	g_autofree char *text = read_attribute(cache, name);
	uint64_t number;

	return text && units_parse_size(text, &number) == 0 ? number : 0;
}

struct code_cache code_cache_describe(void)
{
	for (int i = 0; i < MAX_CACHES; i++) {
		g_autofree char *type = read_attribute(i, "type");

		if (g_strcmp0(type, "Instruction") == 0 && read_number(i, "level") == 1)
			return (struct code_cache){ read_number(i, "size"),
						    read_number(i, "coherency_line_size")
							    ?: USUAL_LINE_SIZE,
						    read_number(i, "number_of_sets"),
						    read_number(i, "ways_of_associativity") };
	}
	return (struct code_cache){ .line_size = USUAL_LINE_SIZE };
}

static int by_code_preference(const void *left, const void *right)
{
	const struct event *const *a = left, *const *b = right;

	return (*b)->code_preference - (*a)->code_preference;
}

/* The most preferred that has samples, else the least. */
static int load_best(struct query *query, struct selection selection, unsigned int details,
		     struct profile **profile)
{
	g_autoptr(GPtrArray) offered = events_offered(query, &selection);
	int result = 0;

	g_ptr_array_sort(offered, by_code_preference);
	ARRAY_FOR_EACH(const struct event, event, i, offered) {
		if (result < 0 || !event->code_preference || (*profile && (*profile)->samples))
			break;
		g_clear_pointer(profile, profile_destroy);
		selection.event = event->name;
		result = profile_load(query, &selection, details, profile);
	}
	if (result == 0 && !*profile)
		return error_set(&query->error, ENODATA,
				 "no event here tells about code layout: add l1i-miss or cpu-clock "
				 "to the daemon's --events");
	return result;
}

int code_cache_load(struct query *query, unsigned int details, struct profile **profile)
{
	struct selection selection;
	int result = selection_parse(query, &selection);
	const char *name, *basis = "other";

	if (result == 0)
		result = selection.event ? profile_load(query, &selection, details, profile)
					 : load_best(query, selection, details, profile);
	if (result < 0)
		return result;
	profile_describe(query, *profile, query->result);
	name = (*profile)->event.name;
	if (event_is(&(*profile)->event, EVENT_CODE_MISSES)) {
		basis = "misses";
	} else if (event_is(&(*profile)->event, EVENT_EXECUTION)) {
		basis = "execution";
		if ((*profile)->samples)
			query_note(query,
				   "These are execution samples (%s)%s: they show where code runs, "
				   "not which fetches missed.",
				   name, selection.event ? "" : ", as there are none of l1i-miss");
	} else if ((*profile)->samples) {
		query_note(query,
			   "This is only the code in which %s was sampled, which may be far less "
			   "than the code that runs.",
			   name);
	}
	json_set_text(query->result, "basis", basis);
	return 0;
}
