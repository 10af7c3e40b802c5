/* The `layout` method: one type's members, holes and cache lines, with their samples. */
#include <string.h>

#include "model/cpu_cache.h"
#include "reports/field_counts.h"
#include "reports/layout_search.h"
#include "reports/reports.h"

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
	for (guint i = 0; i < order->placements->len; i++) {
		const struct field_placement *placed =
			&g_array_index(order->placements, struct field_placement, i);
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
	if (json_get_bool(query->params, "suggest"))
		describe_suggestion(counts, line_size, json_add_object(out, "suggestion"));
	if (layout->members->flags & LAYOUT_VIRTUAL_BASE)
		query_note(query,
			   "Its virtual bases are not shown, since they have no fixed place.");
}

int layout_report(struct query *query)
{
	g_autofree char *name = g_strdup(json_get_text(query->params, "type") ?: "");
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
	result = selection_parse(query, &selection);
	result = result ?: typed_profiles_load(query, &selection, &profiles);
	result = result ?: layout_search(query, profiles, name, &layout, &object);
	if (result != 0)
		return result;
	typed_profiles_describe(query, profiles, query->result);
	json_set_text(query->result, "object", object);
	describe_layout(query, layout, profiles);
	return 0;
}
