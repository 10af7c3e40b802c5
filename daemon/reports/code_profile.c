#include "reports/code_profile.h"

#include "common/containers.h"
#include "keys/key.h"

DEFINE_POINTER_ORDER(by_code_preference, struct event, code_preference, FALLING)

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

int code_profile_load(struct query *query, unsigned int details, struct profile **profile)
{
	struct selection selection;
	int result = filters_parse(query, &selection);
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
