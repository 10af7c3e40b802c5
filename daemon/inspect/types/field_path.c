#include "inspect/types/field_path.h"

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

static enum typing descend(struct place place, const struct access *access,
			   struct field_path *path);

/* Clang moves a whole run of bit-fields in pieces, whichever of them is wanted. */
static bool stands_alone(const struct type *record, const struct member *member)
{
	bool whole_bytes = !member->first_bit && member->bit_count % 8 == 0;

	return whole_bytes ||
	       !((member > record->members && member[-1].bit_count) ||
		 (member + 1 < record->members + record->member_count && member[1].bit_count));
}

/* The one bit-field among those that the access covers which has the bits that matter. */
static const struct member *pick_bit_field(const struct place *place, const struct access *access)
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

static bool touches_bit_field(const struct place *place, const struct access *access)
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
static enum typing descend_union(struct place place, const struct access *access,
				 struct field_path *path)
{
	struct field_path best = *path;
	int best_rank = 0, rivals = 0;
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
			rivals++;
			agree &= same_pointer(&best, &trial);
		} else if (rank > best_rank) {
			best = trial;
			best_rank = rank;
			rivals = 0;
			agree = true;
		}
	}
	if (!best_rank)
		return TYPING_CAST;
	if (!rivals && best_rank > 1) {
		*path = best;
	} else if (agree && best.whole) {
		path->leaf = best.leaf;
		path->whole = true;
	}
	return TYPING_TYPED;
}

static enum typing descend_record(struct place place, const struct access *access,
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

static enum typing descend(struct place place, const struct access *access, struct field_path *path)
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
static bool ends_well(const struct place *place, const struct access *access,
		      const struct field_path *path)
{
	const struct type *type = place->type;
	int64_t end = place->offset + access->size;

	if (!path->leaf || path->leaf->size >= access->size)
		return true;
	/* Nothing is read through a pointer to bytes as often as something else is. */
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

enum typing place_find_field(struct place place, const struct access *access,
			     struct field_path *path)
{
	enum typing outcome;

	*path = (struct field_path){ 0 };
	if (place.type->kind == TYPE_OPAQUE || place.type->kind == TYPE_FUNCTION)
		return TYPING_OPAQUE;
	if (!place_settle(&place))
		return TYPING_CAST;
	outcome = descend(place, access, path);
	if (outcome != TYPING_TYPED)
		return outcome;
	/* A load may be widened to start at an earlier field than the one that is then cut out of
	 * it. */
	if (access->bits && __builtin_ctzll(access->bits) / 8 >= bytes_named(path)) {
		int skipped = __builtin_ctzll(access->bits) / 8;
		struct access rest = { 1, false, access->bits >> skipped * 8 };

		place.offset += skipped;
		return place_find_field(place, &rest, path);
	}
	if (!ends_well(&place, access, path))
		return TYPING_CAST;
	drop_indexes(path);
	return TYPING_TYPED;
}
