#include "inspect/types/place.h"

/* How far before its array a constant in an index may put an address, as in table[c - 'a']. */
#define INDEX_BIAS_LIMIT 256
#define SMALL_HEADER 16
#define MAX_UNROLL 16
/* How many elements before a final array an address may fall, as in top[-3]. */
#define FINAL_ARRAY_BIAS 8

static bool repeats(const struct type *type)
{
	return type->size && !type->open_ended && type->kind != TYPE_ARRAY;
}

static bool covers(const struct type *type, int64_t size, int64_t offset)
{
	return offset >= 0 && (offset < size || type->open_ended);
}

/*
 * A small header is easily the size of the elements that a cast finds behind it, so only for larger
 * types does an index reach into the next element.
 */
static void mark_array(struct place *place, int64_t span)
{
	int64_t size = place->type->size;

	place->reach = REACH_ARRAY;
	place->limit = MAX(place->limit, span + (size > SMALL_HEADER ? size : 0));
}

void place_add_stride(struct place *place, int64_t stride)
{
	const struct type *type = place->type;

	if (!stride)
		return;
	if (place->reach != REACH_INSIDE && repeats(type) && stride % type->size == 0)
		mark_array(place, type->size > SMALL_HEADER ? ABS(stride) : type->size);
	else
		place->stride = common_stride(place->stride, stride);
}

/* An index just before a final array, with no other array there, has a constant folded into it. */
static void remove_bias(struct place *place)
{
	const struct type *record = place->type;
	const struct member *final;
	int64_t short_by;

	if (record->kind != TYPE_STRUCT || !record->open_ended || place->stride <= 1)
		return;
	final = &record->members[record->member_count - 1];
	/* With an array of one, it may be a row of such records that is indexed. */
	if (final->size && record->size && place->stride % record->size == 0)
		return;
	short_by = final->offset - place->offset;
	if (short_by <= 0 || short_by > place->stride * FINAL_ARRAY_BIAS ||
	    final->type->kind != TYPE_ARRAY || place->stride % final->type->element->size)
		return;
	for (const struct member *member = record->members; member < final; member++)
		if (member->type->holds_array)
			return;
	place->offset += (short_by + place->stride - 1) / place->stride * place->stride;
}

bool place_settle(struct place *place)
{
	const struct type *type = place->type;
	bool reaches = type_is_leaf(type)
			       ? place->reach != REACH_INSIDE
			       : place->reach == REACH_ARRAY && place->offset < place->limit;

	remove_bias(place);
	if (covers(type, type->size, place->offset))
		return true;
	if (!repeats(type) || !reaches)
		return false;
	place->offset = (place->offset % type->size + type->size) % type->size;
	return true;
}

enum typing place_enter_element(struct place *place)
{
	const struct type *array = place->type;
	int64_t width = array->element->size;
	int64_t index = place->offset / width, count = array->size / width;

	if (place->stride && !array->open_ended && place->crowded && index * 8 > count &&
	    count - index <= INDEX_BIAS_LIMIT)
		return TYPING_AMBIGUOUS;
	if (place->stride % width == 0) {
		if (place->stride >= array->size && !array->open_ended)
			return TYPING_AMBIGUOUS;
		place->stride = 0;
	}
	place->type = array->element;
	place->offset %= width;
	place->crowded = true;
	return TYPING_TYPED;
}

struct place place_inside(const struct place *place, const struct member *member)
{
	const struct type *record = place->type;
	struct place inner = *place;

	inner.type = member->type;
	inner.offset -= member->offset;
	/* In an array of records, the next one's arrays follow too. */
	inner.crowded |= place->reach == REACH_ARRAY;
	for (const struct member *later = member + 1;
	     inner.stride && later < record->members + record->member_count; later++)
		inner.crowded |= later->offset > member->offset && later->type->holds_array;
	return inner;
}

static bool has_data_at(const struct type *type, int64_t offset);

/* An empty base, or a base's reused padding, overlaps the member that really lives there. */
bool record_member_covers(const struct type *record, const struct member *member, int64_t offset)
{
	bool last =
		record->kind == TYPE_UNION || member == &record->members[record->member_count - 1];

	offset -= member->offset;
	if (offset < 0 || (offset >= member->size && !(last && member->type->open_ended)))
		return false;
	return member->bit_count || member->type->kind == TYPE_OPAQUE ||
	       has_data_at(member->type, offset);
}

const struct member *record_member_at(const struct type *record, int64_t offset)
{
	for (size_t i = 0; i < record->member_count; i++)
		if (record_member_covers(record, &record->members[i], offset))
			return &record->members[i];
	return NULL;
}

static bool has_data_at(const struct type *type, int64_t offset)
{
	if (type->kind == TYPE_ARRAY)
		return has_data_at(type->element, offset % type->element->size);
	return type_is_record(type) ? record_member_at(type, offset) != NULL : type_is_leaf(type);
}

/* Moves to the member or element that holds the place; false if there is no single one. */
static bool narrow(struct place *place)
{
	const struct member *member;

	if (!place_settle(place))
		return false;
	if (place->type->kind == TYPE_ARRAY) {
		place->reach = REACH_ARRAY;
		place->limit = place->type->size;
		return place_enter_element(place) == TYPING_TYPED;
	}
	member = place->type->kind == TYPE_STRUCT ? record_member_at(place->type, place->offset)
						  : NULL;
	if (!member || member->bit_count)
		return false;
	*place = place_inside(place, member);
	place->reach = REACH_INSIDE;
	return true;
}

bool place_holds(const struct place *outer, const struct place *inner)
{
	struct place start = *outer;

	start.offset -= inner->offset;
	do {
		if (type_same(start.type, inner->type))
			return start.stride == inner->stride && place_settle(&start) &&
			       !start.offset;
	} while (narrow(&start));
	return false;
}

/* Whether two places in one type are a whole number of elements apart in one of its arrays. */
static bool share_array(struct place a, struct place b)
{
	int64_t apart;

	remove_bias(&a);
	remove_bias(&b);
	apart = b.offset - a.offset;
	while (a.type == b.type && b.offset - a.offset == apart) {
		if (a.type->kind == TYPE_ARRAY && apart % a.type->element->size == 0)
			return covers(a.type, a.type->size, a.offset) &&
			       covers(a.type, a.type->size, b.offset);
		if (!narrow(&a) || !narrow(&b))
			break;
	}
	return false;
}

static bool join_in_one_type(const struct place *a, const struct place *b, bool stepped,
			     struct place *both)
{
	int64_t apart = b->offset - a->offset;
	struct place other = *b;
	bool whole;

	other.type = a->type;
	*both = *a;
	both->stride = common_stride(a->stride, b->stride);
	both->reach = MAX(a->reach, b->reach);
	both->crowded |= b->crowded;
	both->limit = MAX(a->limit, b->limit);
	if (!apart)
		return true;
	whole = both->reach != REACH_INSIDE && repeats(a->type) && apart % a->type->size == 0;
	if (!whole && !stepped && !share_array(*a, other))
		return false;
	if (!stepped)
		both->offset = MIN(a->offset, b->offset);
	if (whole)
		mark_array(both, MIN(ABS(apart), a->type->size * MAX_UNROLL));
	else
		both->stride = common_stride(both->stride, apart);
	return true;
}

bool place_join(const struct place *a, const struct place *b, bool stepped, struct place *both)
{
	struct place left = *a;

	do {
		struct place right = *b;

		do {
			if (type_same(left.type, right.type) &&
			    join_in_one_type(&left, &right, stepped, both))
				return true;
			stepped = false;
		} while (narrow(&right));
	} while (narrow(&left));
	return false;
}
