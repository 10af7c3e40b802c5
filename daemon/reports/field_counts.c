#include "reports/field_counts.h"

#include <string.h>

#include "common/containers.h"

/* A field is hot if it has this much of the type's samples of some event. */
#define HOT_SHARE 0.01

static void name_members(struct field_counts *counts)
{
	const struct type_layout *layout = counts->layout;
	size_t open[LAYOUT_MAX_DEPTH + 1] = { 0 };

	counts->members->path = g_strdup("");
	for (size_t i = 1; i < layout->count; i++) {
		const struct layout_member *member = &layout->members[i];
		size_t parent = open[member->depth - 1];
		const char *above = counts->members[parent].path;

		g_assert(above);
		open[member->depth] = i;
		counts->members[i].parent = parent;
		counts->members[i].path =
			g_strconcat(above, *above && *member->name ? "." : "", member->name, NULL);
	}
}

static bool overlaps(const struct layout_member *member, uint64_t offset, uint64_t size)
{
	/* An open array has no size, and neither has an empty base. */
	uint64_t end = member->offset +
		       MAX(member->size, (uint64_t)(member->flags & LAYOUT_ARRAY ? 1 : 0));

	return member->offset < offset + size && offset < end;
}

/* The member that an access names, or the nameless union or base that holds all its candidates. */
static size_t member_named(const struct field_counts *counts, const struct access_holder *holder)
{
	const struct type_layout *layout = counts->layout;
	size_t found = 0;

	for (size_t i = 1; i < layout->count; i++) {
		const struct layout_member *member = &layout->members[i];
		const char *path = counts->members[i].path;
		size_t length = strlen(path);

		if (*member->name && member->offset == holder->field_offset &&
		    g_str_equal(path, holder->field))
			return i;
		if (counts->members[i].parent != found ||
		    !overlaps(member, holder->access_offset, 1))
			continue;
		if (*member->name
			    ? !strncmp(path, holder->field, length) && holder->field[length] == '.'
			    : !(layout->members[found].flags & LAYOUT_UNION) && member->size > 1)
			found = i;
	}
	return found;
}

/* Counts every field that an access overlaps, though it is named after only the first. */
static void add_touches(const struct type_layout *layout, const struct access_type *access,
			const struct access_holder *holder, int64_t value, int64_t *touched)
{
	for (size_t i = 1; i < layout->count; i++) {
		const struct layout_member *member = &layout->members[i];
		bool has_members = i + 1 < layout->count && member[1].depth > member->depth;

		if (!has_members && overlaps(member, holder->access_offset, MAX(access->size, 1)))
			touched[i] += value;
	}
}

static void count_entry(struct field_counts *counts, size_t event, const struct sample *entry,
			const struct access_holder *holder)
{
	size_t member = member_named(counts, holder);

	if (!member)
		subtotal_add(&counts->uncertain[event], entry);
	for (; member; member = counts->members[member].parent)
		subtotal_add(&counts->members[member].subtotals[event], entry);
	subtotal_add(&counts->members->subtotals[event], entry);
}

static void count_event(struct field_counts *counts, size_t event,
			const struct typed_profile *typed)
{
	const struct type_layout *layout = counts->layout;
	g_autofree int64_t *touched = g_new0(int64_t, layout->count);
	const struct event *sampled = &typed->profile->event;

	ARRAY_FOR_EACH(const struct sample, entry, j, typed->profile->entries) {
		const struct access_type *access = typed_answers_find(typed->answers, entry);

		for (uint32_t i = 0; i < access->holder_count; i++) {
			if (access->holders[i].is_record &&
			    access->holders[i].fingerprint == layout->fingerprint) {
				count_entry(counts, event, entry, &access->holders[i]);
				add_touches(layout, access, &access->holders[i], entry->value,
					    touched);
			}
		}
	}
	for (size_t i = 1; i < layout->count; i++) {
		double share = (double)touched[i] / MAX(counts->members->subtotals[event].value, 1);

		if (share < HOT_SHARE)
			continue;
		counts->uses[i].snooped |= event_is(sampled, EVENT_CONTENTION);
		counts->uses[i].written |= event_is(sampled, EVENT_STORES);
		/* A fault shows only which field was touched first, so others outweigh it. */
		if (!event || sampled->source != EVENT_SOFTWARE)
			counts->uses[i].heat += share;
	}
}

struct field_counts *field_counts_create(const struct type_layout *layout,
					 const GPtrArray *profiles)
{
	struct field_counts *counts = g_new0(struct field_counts, 1);

	counts->layout = layout;
	counts->members = g_new0(struct field_count, layout->count);
	counts->uses = g_new0(struct field_use, layout->count);
	name_members(counts);
	ARRAY_FOR_EACH(const struct typed_profile, typed, i, profiles)
		count_event(counts, i, typed);
	return counts;
}

void field_counts_destroy(struct field_counts *counts)
{
	for (size_t i = 0; i < counts->layout->count; i++)
		g_free(counts->members[i].path);
	g_free(counts->members);
	g_free(counts->uses);
	g_free(counts);
}
