#include "reports/layout_search.h"

#include "common/containers.h"
#include "common/spelling.h"
#include "common/wire.h"

#define MAX_OBJECTS_SEARCHED 8

/* A definition that samples touch, or with no fingerprint an object that may have one. */
struct candidate {
	const struct sample *example;
	uint64_t fingerprint;
	double weight;
};

static bool is_named(const char *type, const char *name)
{
	if (type_name_bare(name) == name)
		return g_str_equal(type_name_bare(type), name);
	/* Few remember whether a C++ type was declared with struct or with class. */
	return type_name_bare(type) != type &&
	       g_str_equal(type_name_bare(type), type_name_bare(name));
}

/* No edit distance leads from `Order` to `shop::Order`, which is the commonest slip in C++. */
static void consider(struct spelling *guess, const char *type)
{
	const char *name = type_name_bare(guess->typed);
	const char *known = name == guess->typed ? type_name_bare(type) : type;
	g_autofree char *ending = g_strconcat("::", name, NULL);

	if (g_str_has_suffix(known, ending))
		*guess = (struct spelling){ .typed = guess->typed, .closest = known };
	else
		spelling_consider(guess, known);
}

static void add_weight(GArray *candidates, struct candidate found)
{
	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *known = &g_array_index(candidates, struct candidate, i);

		if (known->fingerprint == found.fingerprint &&
		    (found.fingerprint ||
		     g_str_equal(known->example->leaf.symbol->object->digest,
				 found.example->leaf.symbol->object->digest))) {
			known->weight += found.weight;
			return;
		}
	}
	g_array_append_val(candidates, found);
}

static int heaviest_first(const void *a, const void *b)
{
	const struct candidate *left = a, *right = b;

	return (left->weight < right->weight) - (left->weight > right->weight);
}

static void find_sampled(const GPtrArray *profiles, const char *name, GArray *candidates,
			 struct spelling *guess)
{
	ARRAY_FOR_EACH(const struct typed_profile, typed, j, profiles) {
		ARRAY_FOR_EACH(const struct sample, entry, k, typed->profile->entries) {
			const struct access_type *access =
				typed_answers_find(typed->answers, entry);

			for (uint32_t i = 0; entry->samples && i < access->holder_count; i++) {
				const struct access_holder *holder = &access->holders[i];
				/* The other events only settle what the first leaves open. */
				double weight = j ? 1e-9 : entry->value;

				if (!holder->is_record)
					continue;
				if (is_named(holder->type, name))
					add_weight(candidates,
						   (struct candidate){ entry, holder->fingerprint,
								       weight });
				else if (!candidates->len)
					consider(guess, holder->type);
			}
		}
	}
	g_array_sort(candidates, heaviest_first);
}

static void add_objects(const struct profile *profile, GArray *candidates)
{
	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries)
		if (entry->samples && entry->leaf.symbol->object->kind != OBJECT_JIT)
			add_weight(candidates,
				   (struct candidate){ entry, 0,
						       (double)entry->value /
							       MAX(profile->value, 1) });
}

/* A program may have run without one sample of the events that can be typed. */
static int load_cpu_time(struct query *query, const GPtrArray *profiles, struct profile **profile)
{
	struct selection selection =
		((struct typed_profile *)profiles->pdata[0])->profile->selection;
	g_autoptr(GPtrArray) offered = events_offered(query, &selection);

	ARRAY_FOR_EACH(const struct event, event, i, offered) {
		selection.event = event->name;
		if (event_is(event, EVENT_TIMER))
			return profile_load(query, &selection, 0, profile);
	}
	return 0;
}

static struct type_layout *ask(struct query *query, const struct candidate *candidate,
			       const char *name)
{
	const struct frame *leaf = &candidate->example->leaf;
	g_autoptr(GByteArray) arguments = object_job_arguments();
	g_autoptr(GByteArray) reply = g_byte_array_new();
	AUTO(object_files) *files = NULL;
	struct error why;

	if (object_files_open(query, leaf->symbol->object, &files, &why) < 0 || !files->has_dwarf)
		return NULL;
	wire_put_string(arguments, name);
	wire_put_varint(arguments, candidate->fingerprint);
	wire_put_varint(arguments, candidate->fingerprint ? leaf->offset + files->bias : 0);
	if (object_files_run(files, INSPECT_LAYOUT, arguments, reply, &why) < 0)
		return NULL;
	return type_layout_parse(g_steal_pointer(&reply));
}

int layout_search(struct query *query, const GPtrArray *profiles, const char *name,
		  struct type_layout **layout, char **object)
{
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
	struct spelling guess = { .typed = name };
	AUTO(profile) *cpu_time = NULL;
	int result;

	find_sampled(profiles, name, candidates, &guess);
	if (candidates->len > 1)
		query_note(query,
			   "%u types have this name, and this is the most sampled; --object, --pid "
			   "or --symbol picks another.",
			   candidates->len);
	if (!candidates->len) {
		result = load_cpu_time(query, profiles, &cpu_time);
		if (result < 0)
			return result;
		ARRAY_FOR_EACH(const struct typed_profile, typed, j, profiles)
			add_objects(typed->profile, candidates);
		if (cpu_time)
			add_objects(cpu_time, candidates);
		g_array_sort(candidates, heaviest_first);
	}
	for (guint i = 0; i < MIN(candidates->len, MAX_OBJECTS_SEARCHED); i++) {
		const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);

		*layout = ask(query, candidate, name);
		if (*layout) {
			*object = g_strdup(candidate->example->leaf.symbol->object->path);
			return 0;
		}
	}
	return query_check(query)
		       ?: error_set(&query->error, ENOENT,
				    "no struct, class or union '%.100s' is in the debug "
				    "information of the most sampled objects: %s",
				    name,
				    spelling_advice(&guess, "",
						    "'cachectl types' lists those with samples, "
						    "and --object says where to look"));
}
