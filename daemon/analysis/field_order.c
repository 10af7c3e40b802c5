#include "analysis/field_order.h"

#include "common/containers.h"

/* In the order that they are placed. */
enum group {
	GROUP_LEADING,
	GROUP_HOT,
	GROUP_HOT_LARGE,
	GROUP_COLD,
	GROUP_CONTENDED,
	GROUP_TRAILING,
};

/* What moves as one: an outermost member with all inside it, or a run of bit-fields. */
struct unit {
	size_t first; /* members [first, end) */
	size_t end;
	uint64_t from;
	uint64_t to;
	uint64_t size;
	uint64_t alignment;
	double heat;
	enum group group;
	bool placed;
};

struct span {
	uint64_t first;
	uint64_t last;
};

static uint64_t round_up(uint64_t number, uint64_t multiple)
{
	return (number + multiple - 1) / multiple * multiple;
}

static struct span lines_of(uint64_t offset, uint64_t size, uint64_t line_size)
{
	return (struct span){ offset / line_size, (offset + MAX(size, 1) - 1) / line_size };
}

DEFINE_NUMBER_ORDER(compare_numbers, uint64_t)

/* Both are used, and they are different bytes of one line. */
static bool share_line(const struct layout_member *a, const struct layout_member *b,
		       uint64_t line_size, uint64_t *line)
{
	if (a->offset > b->offset)
		return share_line(b, a, line_size, line);
	*line = b->offset / line_size;
	return a->offset + a->size <= b->offset &&
	       lines_of(a->offset, a->size, line_size).last == *line;
}

static void add_line(GArray *lines, uint64_t line)
{
	if (g_array_binary_search(lines, &line, compare_numbers, NULL))
		return;
	g_array_append_val(lines, line);
	g_array_sort(lines, compare_numbers);
}

GArray *field_order_contention(const struct type_layout *layout, struct field_use *uses,
			       uint64_t line_size)
{
	GArray *lines = g_array_new(false, false, sizeof(uint64_t));

	for (size_t a = 1; a < layout->count; a++) {
		if (uses[a].falsely_shared) {
			uses[a].contended = true;
			add_line(lines, layout->members[a].offset / line_size);
		}
		for (size_t b = 1; uses[a].snooped && b < layout->count; b++) {
			uint64_t line;

			if (a == b || !(uses[b].snooped || uses[b].written) ||
			    !share_line(&layout->members[a], &layout->members[b], line_size, &line))
				continue;
			uses[a].contended = uses[b].contended = true;
			add_line(lines, line);
		}
	}
	return lines;
}

static bool is_packed(const struct type_layout *layout)
{
	for (const struct layout_member *member = layout->members;
	     member < layout->members + layout->count; member++)
		if (member->depth == 1 && !member->bit_count && member->offset % member->alignment)
			return true;
	return layout->members->size % layout->members->alignment;
}

static struct unit read_unit(const struct type_layout *layout, size_t first, bool packed)
{
	const struct layout_member *members = layout->members, *head = &members[first];
	struct unit unit = { .first = first, .from = head->offset, .alignment = 1 };

	for (unit.end = first; unit.end < layout->count; unit.end++) {
		const struct layout_member *member = &members[unit.end];

		if (member->depth > 1)
			continue;
		if (member != head && !(head->bit_count && member->bit_count))
			break;
		unit.size = MAX(unit.size, member->offset + member->size - unit.from);
		unit.alignment = packed ? 1 : MAX(unit.alignment, member->alignment);
	}
	return unit;
}

static enum group group_of(const struct type_layout *layout, const struct unit *unit,
			   bool contended, uint64_t line_size)
{
	const struct layout_member *head = &layout->members[unit->first];

	if (head->flags & LAYOUT_FIXED)
		return unit->end == layout->count && !(head->flags & LAYOUT_BASE) && head->offset
			       ? GROUP_TRAILING
			       : GROUP_LEADING;
	if (contended)
		return GROUP_CONTENDED;
	if (unit->heat > 0)
		return unit->size > line_size ? GROUP_HOT_LARGE : GROUP_HOT;
	return GROUP_COLD;
}

/* Falling alignment leaves no holes. The sort is stable, so equals stay as they were declared. */
static int compare_units(const void *a, const void *b)
{
	const struct unit *left = a, *right = b;

	if (left->group != right->group)
		return (int)left->group - (int)right->group;
	if (left->group == GROUP_LEADING)
		return 0;
	return COMPARE(right->alignment, left->alignment) ?: COMPARE(right->heat, left->heat);
}

static GArray *read_units(const struct type_layout *layout, const struct field_use *uses,
			  uint64_t line_size)
{
	GArray *units = g_array_new(false, false, sizeof(struct unit));
	bool packed = is_packed(layout);

	for (size_t first = 1; first < layout->count;) {
		struct unit unit = read_unit(layout, first, packed);
		bool contended = false;

		for (; first < unit.end; first++) {
			unit.heat += uses[first].heat;
			contended |= uses[first].contended;
		}
		unit.group = group_of(layout, &unit, contended, line_size);
		g_array_append_val(units, unit);
	}
	g_array_sort(units, compare_units);
	return units;
}

/* A run of bit-fields starts in any free byte, so it is placed in a compiler's way, bit by bit. */
static uint64_t place_unit(const struct type_layout *layout, struct unit *unit, uint64_t start,
			   struct field_order *order)
{
	uint64_t bit = start * 8;

	unit->to = start;
	unit->placed = true;
	for (size_t i = unit->first; i < unit->end; i++) {
		const struct layout_member *member = &layout->members[i];
		uint64_t bits = member->bit_count ? member->bit_count : member->size * 8;
		uint64_t word = unit->alignment > 1 ? member->alignment * 8ULL : 0;
		struct field_placement placement = { .member = i, .hot = unit->heat > 0 };

		if (member->depth > 1)
			continue;
		if (member->bit_count && word && bit % word + bits > word)
			bit = round_up(bit, word);
		placement.offset = bit / 8;
		placement.starts_line = unit->group == GROUP_CONTENDED && i == unit->first;
		g_array_append_val(order->placements, placement);
		bit += bits;
	}
	return round_up(bit, 8) / 8;
}

static uint64_t start_for(const struct type_layout *layout, const struct unit *unit, uint64_t end,
			  uint64_t line_size)
{
	if (unit->group == GROUP_LEADING)
		return unit->from;
	if (unit->group == GROUP_CONTENDED)
		return round_up(end, MAX(line_size, unit->alignment));
	return layout->members[unit->first].bit_count ? end : round_up(end, unit->alignment);
}

static void place_units(const struct type_layout *layout, GArray *units, uint64_t line_size,
			struct field_order *order)
{
	struct unit *all = (struct unit *)units->data, *last = all + units->len;
	uint64_t end = 0, alignment = is_packed(layout) ? 1 : layout->members->alignment;

	for (struct unit *unit = all; unit < last; unit++) {
		uint64_t start = start_for(layout, unit, end, line_size), reached;

		if (unit->placed)
			continue;
		/* Smaller members fill the hole that alignment would leave. */
		for (struct unit *small = unit + 1; end < start && small < last; small++) {
			uint64_t at = start_for(layout, small, end, line_size);

			if (unit->group != GROUP_LEADING && small->group <= GROUP_COLD &&
			    !small->placed && !layout->members[small->first].bit_count &&
			    at + small->size <= start)
				end = place_unit(layout, small, at, order);
		}
		reached = place_unit(layout, unit, start, order);
		end = MAX(end, reached);
		if (unit->group == GROUP_CONTENDED)
			alignment = MAX(alignment, line_size);
	}
	order->size = round_up(end, alignment);
}

static uint64_t count_hot_lines(const struct type_layout *layout, const struct field_use *uses,
				const GArray *units, bool moved, uint64_t line_size)
{
	g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct span));
	uint64_t count = 0, next = 0;

	STRUCTS_FOR_EACH(const struct unit, unit, u, units) {
		for (size_t i = unit->first; i < unit->end; i++) {
			const struct layout_member *member = &layout->members[i];
			struct span span =
				lines_of(member->offset + (moved ? unit->to - unit->from : 0),
					 member->size, line_size);

			if (uses[i].heat > 0)
				g_array_append_val(spans, span);
		}
	}
	g_array_sort(spans, compare_numbers);
	STRUCTS_FOR_EACH(const struct span, span, i, spans) {
		if (span->last >= next)
			count += span->last + 1 - MAX(span->first, next);
		next = MAX(next, span->last + 1);
	}
	return count;
}

static const char *reason_to_stay(const struct type_layout *layout, const GArray *units,
				  const struct field_order *order)
{
	if (layout->members->flags & LAYOUT_UNION)
		return "a union's members all start at the same place";
	if (layout->members->flags & LAYOUT_VIRTUAL_BASE)
		return "it has a virtual base, whose place the compiler chooses";
	for (guint i = 0; i < units->len; i++)
		if (g_array_index(units, struct unit, i).group == GROUP_CONTENDED)
			return NULL;
	if (!order->lines_before)
		return "no field has samples";
	if (order->lines_after >= order->lines_before)
		return "packing the hot fields together would touch no fewer cache lines";
	return NULL;
}

struct field_order *field_order_create(const struct type_layout *layout,
				       const struct field_use *uses, uint64_t line_size)
{
	struct field_order *order = g_new0(struct field_order, 1);
	g_autoptr(GArray) units = read_units(layout, uses, line_size);

	order->placements = g_array_new(false, false, sizeof(struct field_placement));
	place_units(layout, units, line_size, order);
	order->lines_before = count_hot_lines(layout, uses, units, false, line_size);
	order->lines_after = count_hot_lines(layout, uses, units, true, line_size);
	order->reason = reason_to_stay(layout, units, order);
	if (order->reason) {
		g_array_set_size(order->placements, 0);
		order->lines_after = order->lines_before;
		order->size = layout->members->size;
	}
	return order;
}

void field_order_destroy(struct field_order *order)
{
	g_array_unref(order->placements);
	g_free(order);
}
