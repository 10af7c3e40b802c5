#include "reports/code_profile.h"

#include "common/containers.h"
#include "common/units.h"
#include "keys/key.h"

DEFINE_POINTER_ORDER(by_code_preference, struct event, code_preference, FALLING)

/* The most preferred that has samples, else the least. */
static int load_best(struct query *query, struct selection selection, bool only_execution,
		     unsigned int details, struct profile **profile)
{
	g_autoptr(GPtrArray) offered = events_offered(query, &selection);
	int result = 0;

	g_ptr_array_sort(offered, by_code_preference);
	ARRAY_FOR_EACH(const struct event, event, i, offered) {
		if (result < 0 || !event->code_preference || (*profile && (*profile)->samples))
			break;
		if (only_execution && !event_is(event, EVENT_EXECUTION))
			continue;
		g_clear_pointer(profile, profile_destroy);
		selection.event = event->name;
		result = profile_load(query, &selection, details, profile);
	}
	if (result == 0 && !*profile)
		return error_set(&query->error, ENODATA,
				 "no event here tells about code layout: add %s to the daemon's "
				 "--events",
				 only_execution ? "cpu-clock" : "l1i-miss or cpu-clock");
	return result;
}

int code_profile_load(struct query *query, unsigned int details, struct profile **profile)
{
	struct selection selection;
	int result = filters_parse(query, &selection);
	const char *name, *basis = "other";

	if (result == 0)
		result = selection.event ? profile_load(query, &selection, details, profile)
					 : load_best(query, selection, false, details, profile);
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

int code_profile_load_execution(struct query *query, const struct selection *selection,
				unsigned int details, struct profile **profile)
{
	return load_best(query, *selection, true, details, profile);
}

static bool has_a_file(const struct profile *profile)
{
	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries)
		if (entry->leaf.symbol->object->kind == OBJECT_FILE)
			return true;
	return false;
}

const char *code_profile_choose_file(struct query *query, const struct profile *profile,
				     const char *what)
{
	g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
	enum object_kind wanted = has_a_file(profile) ? OBJECT_FILE : OBJECT_KERNEL;
	const char *heaviest = NULL;
	int64_t most = -1;

	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries) {
		const struct object *object = entry->leaf.symbol->object;
		int64_t value = (intptr_t)g_hash_table_lookup(values, object->path) + entry->value;

		if (object->kind != wanted)
			continue;
		g_hash_table_insert(values, (void *)object->path, ID_KEY(value));
		if (value > most) {
			most = value;
			heaviest = object->path;
		}
	}
	if (heaviest && most < profile->value)
		query_note(query,
			   "%s is for one file. This is for %s, which has %s of the samples; "
			   "--object chooses another.",
			   what, heaviest,
			   units_percent((double)most / MAX(profile->value, 1)).text);
	return heaviest;
}
