/* The `layout` method: one type's members, holes and cache lines, with their samples. */

#include <string.h>

#include "common/containers.h"
#include "common/spelling.h"
#include "common/wire.h"
#include "model/cpu_cache.h"
#include "reports/field_counts.h"

#include "keys/key.h"
#include "tables/type_layout.h"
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
	/* `struct x` finds `class x` too, since people mix them up. */
	return type_name_bare(type) != type &&
	       g_str_equal(type_name_bare(type), type_name_bare(name));
}

/* A missing namespace, as in `Order` for `shop::Order`, is too far for a spelling check. */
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
	STRUCTS_FOR_EACH(struct candidate, known, i, candidates) {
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

DEFINE_ORDER(heaviest_first, struct candidate, weight, FALLING)

static void find_sampled(const GPtrArray *profiles, const char *name, GArray *candidates,
			 struct spelling *guess)
{
	ARRAY_FOR_EACH(const struct typed_profile, typed, j, profiles) {
		ARRAY_FOR_EACH(const struct sample, entry, k, typed->profile->entries) {
			const struct access_type *access =
				typed_answers_find(typed->answers, entry);

			for (uint32_t i = 0; entry->samples && i < access->holder_count; i++) {
				const struct access_holder *holder = &access->holders[i];
				/* The first event decides, and the others only break ties. */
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

/*
 * Finds the most sampled definition of that name, among the objects that the caller has samples in.
 * `*object`, a path for the caller to free, is where it was found.
 */
static int find_layout(struct query *query, const GPtrArray *profiles, const char *name,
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

static uint64_t first_bit(const struct layout_member *member)
{
	return member->offset * 8 + member->first_bit;
}

/* The unused bits between a member and the next of its parent's, or its parent's end. */
static uint64_t hole_after(const struct field_counts *counts, size_t index)
{
	const struct type_layout *layout = counts->layout;
	const struct layout_member *member = &layout->members[index], *next = member + 1;
	const struct layout_member *parent = &layout->members[counts->members[index].parent];
	uint64_t end = first_bit(member) + (member->bit_count ?: member->size * 8), limit;

	while (next < layout->members + layout->count && next->depth > member->depth)
		next++;
	if (next < layout->members + layout->count && next->depth == member->depth)
		limit = first_bit(next);
	else if (parent->flags & (LAYOUT_ARRAY | LAYOUT_VIRTUAL_BASE))
		return 0;
	else
		limit = (parent->offset + parent->size) * 8;
	return parent->flags & LAYOUT_UNION || limit < end ? 0 : limit - end;
}

/* A nested type is opened up if it has samples, or no name of its own. */
static bool is_shown(const struct field_counts *counts, size_t index, size_t events)
{
	size_t parent = counts->members[index].parent;
	bool sampled = false;

	if (!parent)
		return true;
	for (size_t i = 0; i < events; i++)
		sampled |= counts->members[parent].subtotals[i].samples > 0;
	return (sampled || !*counts->layout->members[parent].name) &&
	       is_shown(counts, parent, events);
}

static void describe_member(const struct layout_member *member, uint64_t offset, json_object *out)
{
	json_set_text(out, "name", *member->name ? member->name : NULL);
	json_set_text(out, "declaration", member->declaration);
	json_set_int(out, "offset", offset);
	json_set_int(out, "size", member->size);
	if (member->bit_count)
		json_set_int(out, "bit_size", member->bit_count);
	if (member->flags & LAYOUT_BASE)
		json_set_bool(out, "base", true);
}

static void describe_fields(const struct field_counts *counts, size_t events, json_object *fields)
{
	for (size_t i = 1; i < counts->layout->count; i++) {
		const struct layout_member *member = &counts->layout->members[i];
		json_object *out = is_shown(counts, i, events) ? json_append_object(fields) : NULL;

		if (!out)
			continue;
		describe_member(member, member->offset, out);
		if (member->bit_count)
			json_set_int(out, "bit_offset", member->first_bit);
		json_set_text(out, "field", *member->name ? counts->members[i].path : NULL);
		json_set_int(out, "depth", member->depth);
		json_set_int(out, "hole_bits", hole_after(counts, i));
		json_set_bool(out, "contended", counts->uses[i].contended);
		subtotals_describe(counts->members[i].subtotals, events, "counts", out);
	}
}

static void describe_suggestion(const struct field_counts *counts, uint64_t line_size,
				json_object *out)
{
	AUTO(field_order) *order = field_order_create(counts->layout, counts->uses, line_size);
	json_object *fields = json_add_array(out, "fields");

	json_set_text(out, "reason", order->reason);
	json_set_int(out, "size", order->size);
	json_set_int(out, "lines_before", order->lines_before);
	json_set_int(out, "lines_after", order->lines_after);
	STRUCTS_FOR_EACH(const struct field_placement, placed, i, order->placements) {
		json_object *field = json_append_object(fields);

		describe_member(&counts->layout->members[placed->member], placed->offset, field);
		json_set_bool(field, "hot", placed->hot);
		json_set_bool(field, "starts_line", placed->starts_line);
	}
}

static void describe_layout(struct query *query, const struct type_layout *layout,
			    const GPtrArray *profiles)
{
	uint64_t line_size = cpu_cache_read(FIRST_CPU_CACHES, CACHE_L1_DATA).line_size;
	AUTO(field_counts) *counts = field_counts_create(layout, profiles);
	g_autoptr(GArray) contended = field_order_contention(layout, counts->uses, line_size);
	json_object *out = query->result, *lines;

	json_set_text(out, "type", layout->members->declaration);
	json_set_int(out, "size", layout->members->size);
	json_set_int(out, "line_size", line_size);
	subtotals_describe(counts->members->subtotals, profiles->len, "counts", out);
	subtotals_describe(counts->uncertain, profiles->len, "uncertain", out);
	describe_fields(counts, profiles->len, json_add_array(out, "fields"));
	lines = json_add_array(out, "contended_lines");
	for (guint i = 0; i < contended->len; i++)
		json_object_array_add(
			lines, json_object_new_uint64(g_array_index(contended, uint64_t, i)));
	if (param_get(query->params, suggest))
		describe_suggestion(counts, line_size, json_add_object(out, "suggestion"));
	if (layout->members->flags & LAYOUT_VIRTUAL_BASE)
		query_note(query,
			   "Its virtual bases are not shown, since they have no fixed place.");
}

int layout_report(struct query *query)
{
	g_autofree char *name = g_strdup(param_get(query->params, type) ?: "");
	g_autoptr(GPtrArray) profiles = NULL;
	AUTO(type_layout) *layout = NULL;
	g_autofree char *object = NULL;
	struct selection selection;
	int result;

	if (!*g_strstrip(name))
		return error_set(&query->error, EINVAL, "type: name one, such as 'struct node'");
	if (strlen(name) > TYPE_MAX_NAME)
		return error_set(&query->error, EINVAL, "type: a name has %d bytes at most",
				 TYPE_MAX_NAME);
	result = filters_parse(query, &selection);
	result = result ?: typed_profiles_load(query, &selection, &profiles);
	result = result ?: find_layout(query, profiles, name, &layout, &object);
	if (result != 0)
		return result;
	typed_profiles_describe(query, profiles, query->result);
	json_set_text(query->result, "object", object);
	describe_layout(query, layout, profiles);
	return 0;
}
