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

static bool covers(const struct type *type, int64_t offset)
{
	return offset >= 0 && (offset < type->size || type->open_ended);
}

/*
 * A small struct may be a header that happens to have the size of the elements after it. So only
 * for larger types is an index taken to reach into the next element.
 */
static void mark_array(struct type_place *place, int64_t span)
{
	int64_t size = place->type->size;

	place->reach = REACH_ARRAY;
	place->limit = MAX(place->limit, span + (size > SMALL_HEADER ? size : 0));
}

void place_add_stride(struct type_place *place, int64_t stride)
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
static void remove_bias(struct type_place *place)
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

/* Brings the offset inside the type; false unless the pointer is known to reach that far. */
static bool place_normalize(struct type_place *place)
{
	const struct type *type = place->type;
	bool reaches = type_is_leaf(type)
			       ? place->reach != REACH_INSIDE
			       : place->reach == REACH_ARRAY && place->offset < place->limit;

	remove_bias(place);
	if (covers(type, place->offset))
		return true;
	if (!repeats(type) || !reaches)
		return false;
	place->offset = (place->offset % type->size + type->size) % type->size;
	return true;
}

/* From an array to its element, unless the index may be another array's. */
static enum typing place_enter_element(struct type_place *place)
{
	const struct type *array = place->type;
	int64_t width = array->element->size;
	int64_t index = place->offset / width, count = array->size / width;

	if (place->stride && !array->open_ended && place->array_follows && index * 8 > count &&
	    count - index <= INDEX_BIAS_LIMIT)
		return TYPING_AMBIGUOUS;
	if (place->stride % width == 0) {
		if (place->stride >= array->size && !array->open_ended)
			return TYPING_AMBIGUOUS;
		place->stride = 0;
	}
	place->type = array->element;
	place->offset %= width;
	place->array_follows = true;
	return TYPING_TYPED;
}

static struct type_place place_inside(const struct type_place *place, const struct member *member)
{
	const struct type *record = place->type;
	struct type_place inner = *place;

	inner.type = member->type;
	inner.offset -= member->offset;
	/* In an array of records, the next one's arrays follow too. */
	inner.array_follows |= place->reach == REACH_ARRAY;
	for (const struct member *later = member + 1;
	     inner.stride && later < record->members + record->member_count; later++)
		inner.array_follows |= later->offset > member->offset && later->type->holds_array;
	return inner;
}

static bool has_data_at(const struct type *type, int64_t offset);

/*
 * Whether `member` has anything but padding at `offset` in `record`. An empty base, or a base's
 * reused padding, overlaps the member that is really there.
 */
static bool record_member_covers(const struct type *record, const struct member *member,
				 int64_t offset)
{
	bool last =
		record->kind == TYPE_UNION || member == &record->members[record->member_count - 1];

	offset -= member->offset;
	if (offset < 0 || (offset >= member->size && !(last && member->type->open_ended)))
		return false;
	return member->bit_count || member->type->kind == TYPE_OPAQUE ||
	       has_data_at(member->type, offset);
}

static const struct member *record_member_at(const struct type *record, int64_t offset)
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
static bool narrow(struct type_place *place)
{
	const struct member *member;

	if (!place_normalize(place))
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

bool place_holds(const struct type_place *outer, const struct type_place *inner)
{
	struct type_place start = *outer;

	start.offset -= inner->offset;
	do {
		if (type_same(start.type, inner->type))
			return start.stride == inner->stride && place_normalize(&start) &&
			       !start.offset;
	} while (narrow(&start));
	return false;
}

/* Whether two places in one type are a whole number of elements apart in one of its arrays. */
static bool share_array(struct type_place a, struct type_place b)
{
	int64_t apart;

	remove_bias(&a);
	remove_bias(&b);
	apart = b.offset - a.offset;
	while (a.type == b.type && b.offset - a.offset == apart) {
		if (a.type->kind == TYPE_ARRAY && apart % a.type->element->size == 0)
			return covers(a.type, a.offset) && covers(a.type, b.offset);
		if (!narrow(&a) || !narrow(&b))
			break;
	}
	return false;
}

static bool join_in_one_type(const struct type_place *a, const struct type_place *b, bool stepped,
			     struct type_place *both)
{
	int64_t apart = b->offset - a->offset;
	struct type_place other = *b;
	bool whole;

	other.type = a->type;
	*both = *a;
	both->stride = common_stride(a->stride, b->stride);
	both->reach = MAX(a->reach, b->reach);
	both->array_follows |= b->array_follows;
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

bool place_join(const struct type_place *a, const struct type_place *b, bool stepped,
		struct type_place *both)
{
	struct type_place left = *a;

	do {
		struct type_place right = *b;

		do {
			if (type_same(left.type, right.type) &&
			    join_in_one_type(&left, &right, stepped, both))
				return true;
			stepped = false;
		} while (narrow(&right));
	} while (narrow(&left));
	return false;
}

/* Whether a boundary at `offset` would cut a scalar in two. */
static bool splits_scalar(const struct type *type, int64_t offset)
{
	const struct member *member =
		type->kind == TYPE_STRUCT ? record_member_at(type, offset) : NULL;

	if (type->kind == TYPE_ARRAY)
		return splits_scalar(type->element, offset % type->element->size);
	if (member)
		return !member->bit_count && splits_scalar(member->type, offset - member->offset);
	return type_is_leaf(type) && offset % type->size;
}

static enum typing descend(struct type_place place, const struct access *access,
			   struct field_path *path);

/*
 * Whether an access identifies this bit-field with no mask. Clang copies a run of adjacent
 * bit-fields in pieces, whichever of them is wanted.
 */
static bool stands_alone(const struct type *record, const struct member *member)
{
	bool whole_bytes = !member->first_bit && member->bit_count % 8 == 0;

	return whole_bytes ||
	       !((member > record->members && member[-1].bit_count) ||
		 (member + 1 < record->members + record->member_count && member[1].bit_count));
}

/* The one bit-field among those that the access covers which has the bits that matter. */
static const struct member *pick_bit_field(const struct type_place *place,
					   const struct access *access)
{
	const struct type *record = place->type;
	const struct member *found = NULL;

	for (size_t i = 0; i < record->member_count; i++) {
		const struct member *member = &record->members[i];
		int64_t first = (member->offset - place->offset) * 8 + member->first_bit;
		int64_t end = first + (member->bit_count ? member->bit_count : member->size * 8);
		uint64_t mask;

		if (end <= 0 || first >= access->size * 8 || first == end)
			continue;
		mask = (end >= 64 ? UINT64_MAX : (1ULL << end) - 1) &
		       (first >= 64 ? 0 : UINT64_MAX << MAX(first, 0));
		if (access->bits && !(access->bits & mask))
			continue;
		if (found || (!member->bit_count && !type_is_leaf(member->type)))
			return NULL;
		found = member;
	}
	return found && (access->bits || stands_alone(record, found)) ? found : NULL;
}

static bool touches_bit_field(const struct type_place *place, const struct access *access)
{
	for (size_t i = 0; i < place->type->member_count; i++) {
		const struct member *member = &place->type->members[i];

		if (member->bit_count && member->offset < place->offset + access->size &&
		    place->offset < member->offset + member->size)
			return true;
	}
	return false;
}

static bool same_pointer(const struct field_path *a, const struct field_path *b)
{
	return a->whole && b->whole && type_same(a->leaf, b->leaf);
}

/* A load may have been narrowed, so any member at least as wide could be the one that was meant. */
static enum typing descend_union(struct type_place place, const struct access *access,
				 struct field_path *path)
{
	struct field_path best = *path;
	int best_rank = 0, ties = 0;
	bool agree = true;

	for (size_t i = 0; i < place.type->member_count; i++) {
		const struct member *member = &place.type->members[i];
		struct field_path trial = *path;
		int rank;

		trial.steps[trial.depth - 1].member = member;
		if (!record_member_covers(place.type, member, place.offset))
			continue;
		if (descend(place_inside(&place, member), access, &trial) != TYPING_TYPED)
			continue;
		if (trial.leaf && trial.leaf->size < access->size)
			rank = 1;
		else
			rank = access->stores && (trial.whole || !trial.leaf) ? 3 : 2;
		if (rank == best_rank) {
			ties++;
			agree &= same_pointer(&best, &trial);
		} else if (rank > best_rank) {
			best = trial;
			best_rank = rank;
			ties = 0;
			agree = true;
		}
	}
	if (!best_rank)
		return TYPING_CAST;
	if (!ties && best_rank > 1) {
		*path = best;
	} else if (agree && best.whole) {
		path->leaf = best.leaf;
		path->whole = true;
	}
	return TYPING_TYPED;
}

static enum typing descend_record(struct type_place place, const struct access *access,
				  struct field_path *path)
{
	const struct member *member = record_member_at(place.type, place.offset);
	struct step *step;

	if (path->depth == ACCESS_MAX_HOLDERS)
		return TYPING_AMBIGUOUS;
	step = &path->steps[path->depth++];
	*step = (struct step){ place.type, place.offset, NULL };
	if (!place.stride && touches_bit_field(&place, access)) {
		step->member = pick_bit_field(&place, access);
		return TYPING_TYPED;
	}
	if (place.type->kind == TYPE_UNION)
		return descend_union(place, access, path);
	if (!member)
		return TYPING_CAST;
	step->member = member;
	return descend(place_inside(&place, member), access, path);
}

static enum typing descend(struct type_place place, const struct access *access,
			   struct field_path *path)
{
	struct type *type = place.type;
	enum typing outcome;

	if (type_is_record(type))
		return descend_record(place, access, path);
	if (type->kind == TYPE_ARRAY) {
		outcome = place_enter_element(&place);
		return outcome == TYPING_TYPED ? descend(place, access, path) : outcome;
	}
	if (!type_is_leaf(type))
		return path->depth && !place.stride ? TYPING_TYPED : TYPING_OPAQUE;
	if (place.stride || (place.offset && place.offset + access->size > type->size) ||
	    (type->kind == TYPE_POINTER && access->size < type->size))
		return TYPING_CAST;
	path->leaf = type;
	path->whole = access->size == type->size;
	return TYPING_TYPED;
}

static void drop_indexes(struct field_path *path)
{
	int64_t below = 0;

	for (int i = path->depth - 1; i >= 0; i--) {
		struct step *step = &path->steps[i];

		if (i < path->depth - 1 || (step->member && step->member->type->kind == TYPE_ARRAY))
			step->offset = step->member->offset + below;
		below = step->offset;
	}
}

/* An access of several fields at once must end where one does; otherwise it is of another type. */
static bool ends_at_boundary(const struct type_place *place, const struct access *access,
			     const struct field_path *path)
{
	const struct type *type = place->type;
	int64_t end = place->offset + access->size;

	if (!path->leaf || path->leaf->size >= access->size)
		return true;
	/* Other types are often read through a pointer to bytes, so never trust one. */
	if (!path->depth)
		return path->leaf->size > 1 && access->size >= 16;
	if (end > type->size && !type->open_ended)
		return place->reach == REACH_ARRAY;
	return !splits_scalar(type, end);
}

/* How far the field that `path` names goes on from the access. */
static int64_t bytes_named(const struct field_path *path)
{
	const struct step *last = &path->steps[MAX(path->depth, 1) - 1];

	return path->leaf ? path->leaf->size : MAX(last->record->size - last->offset, 1);
}

enum typing place_find_field(struct type_place place, const struct access *access,
			     struct field_path *path)
{
	enum typing outcome;

	*path = (struct field_path){ 0 };
	if (place.type->kind == TYPE_OPAQUE || place.type->kind == TYPE_FUNCTION)
		return TYPING_OPAQUE;
	if (!place_normalize(&place))
		return TYPING_CAST;
	outcome = descend(place, access, path);
	if (outcome != TYPING_TYPED)
		return outcome;
	/* A load may be widened to start at an earlier field than the one that is wanted. */
	if (access->bits && __builtin_ctzll(access->bits) / 8 >= bytes_named(path)) {
		int skipped = __builtin_ctzll(access->bits) / 8;
		struct access rest = { 1, false, access->bits >> skipped * 8 };

		place.offset += skipped;
		return place_find_field(place, &rest, path);
	}
	if (!ends_at_boundary(&place, access, path))
		return TYPING_CAST;
	drop_indexes(path);
	return TYPING_TYPED;
}

struct type *place_leaf(struct type_place place, int64_t size)
{
	struct field_path path;

	if (place.offset < 0 || place.offset >= place.type->size ||
	    place_find_field(place, &(struct access){ .size = size }, &path) != TYPING_TYPED)
		return NULL;
	return path.whole ? path.leaf : NULL;
}
