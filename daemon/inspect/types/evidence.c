#include "inspect/types/evidence.h"

#include <string.h>

#include "common/containers.h"

#define MAX_CANDIDATES 16

/* False if the binding does not say what a register points to. */
static bool binding_place(const struct type_evidence *evidence, const struct var_binding *binding,
			  struct type_place *place)
{
	*place = (struct type_place){ .type = binding->type,
				      .offset = binding->offset,
				      .reach = REACH_PLAIN };
	if (binding->reg < 0 || binding->kind == BINDING_INTEGER || binding->kind == BINDING_HOME ||
	    binding->reg == evidence->program->lifter->stack_pointer)
		return false;
	if (binding->kind == BINDING_MEMORY) {
		/* Only records are passed by address; a scalar may be a copy from here. */
		place->offset = -binding->offset;
		return type_is_record(binding->type) && !binding->offset &&
		       binding->reg != evidence->program->lifter->frame_pointer;
	}
	if (binding->derived && !type_is_record(binding->type))
		place->reach = REACH_INSIDE;
	return true;
}

/* How specific a variable's type is. For one register, the highest is used. */
enum weight {
	WEIGHT_NONE,
	WEIGHT_VOID,
	WEIGHT_NEARBY, /* it points at a known distance, but not into the variable's object */
	WEIGHT_BYTES,
	WEIGHT_SCALAR,
	WEIGHT_RECORD,
};

static enum weight weight_of(const struct type_place *place, bool derived)
{
	const struct type *type = place->type;

	if (!type->size && !type_is_record(type))
		return WEIGHT_VOID;
	if (derived && (place->offset < 0 || place->offset >= type->size || type_is_leaf(type)))
		return WEIGHT_NEARBY;
	if (type_is_leaf(type))
		return type->size == 1 ? WEIGHT_BYTES : WEIGHT_SCALAR;
	return WEIGHT_RECORD;
}

/* What the variables that are in one register say that it points to. */
struct claim {
	struct type_place place; /* with no type if the variables have nothing in common */
	enum weight weight;
	bool disputed; /* `place` is only what they have in common */
};

static void add_claim(struct claim *claim, const struct type_place *place, bool derived)
{
	enum weight weight = weight_of(place, derived);
	struct type_place both;

	if (weight > claim->weight) {
		*claim = (struct claim){ *place, weight, false };
	} else if (weight < claim->weight || weight == WEIGHT_VOID || !claim->place.type ||
		   place_holds(&claim->place, place)) {
		return;
	} else if (place_holds(place, &claim->place) && !claim->disputed) {
		claim->place = *place;
	} else if (weight > WEIGHT_NEARBY && place_join(&claim->place, place, false, &both)) {
		claim->place = both;
		claim->disputed = true;
	} else {
		claim->place.type = NULL;
	}
}

/* Whether a register's inferred type is more specific than that of its variable. */
static bool flow_wins(const struct type_place *flow, const struct claim *claim)
{
	if (claim->weight <= WEIGHT_NEARBY)
		return flow->type->size || claim->weight == WEIGHT_VOID;
	if (type_same(flow->type, claim->place.type))
		return false;
	if (place_holds(flow, &claim->place))
		return true;
	return claim->weight == WEIGHT_BYTES && type_is_record(flow->type) && !flow->stride &&
	       !flow->offset;
}

static void apply_claim(const struct type_evidence *evidence, struct value *value,
			const struct claim *claim)
{
	struct value typed = value_pointer(claim->place);
	struct type_place flow;

	/* A zero may be a null pointer and a counter at once. */
	if (value->kind == VALUE_FRAME || value_is_exact(value, VALUE_NUMBER))
		return;
	if (!claim->place.type) {
		if (claim->weight > WEIGHT_NEARBY || value->kind == VALUE_NUMBER) {
			*value = value_unknown();
			value->disputed = true;
		}
		return;
	}
	if (value->kind == VALUE_STATIC && (claim->weight <= WEIGHT_NEARBY || !value->place.stride))
		return;
	if (value_place(evidence->program, value, &flow)) {
		int64_t apart = flow.offset - claim->place.offset;

		if (flow_wins(&flow, claim))
			return;
		if (type_same(flow.type, claim->place.type) && flow.type->size &&
		    !flow.type->open_ended && apart % flow.type->size == 0 &&
		    (apart || flow.reach == REACH_ARRAY)) {
			place_add_stride(&typed.place, flow.type->size);
			typed.place.limit = MAX(typed.place.limit, flow.limit);
		}
	}
	*value = typed;
}

/* DWARF names one register for a value; copies of it in other registers get the same type. */
static void share_with_copies(struct state *state, const struct value *before, int reg)
{
	for (int other = 0; before->identity && other < REGISTER_COUNT; other++) {
		struct value *copy = &state->registers[other];

		if (copy->identity == before->identity && value_is_unknown(copy))
			*copy = state->registers[reg];
	}
}

void evidence_apply(const struct type_evidence *evidence)
{
	struct claim claims[REGISTER_COUNT];
	struct state *state = evidence->state;
	uint32_t claimed = 0;
	struct type_place place;

	ARRAY_FOR_EACH(struct var_binding, binding, i, evidence->bindings) {
		struct value *value = &state->registers[MAX(binding->reg, 0)];

		/* If a variable holds n - 1, that variable is the index, so drop the -1. */
		if (binding->kind == BINDING_INTEGER && value->kind == VALUE_NUMBER &&
		    value->place.stride == 1 && value->place.offset < 0) {
			value->place.offset = 0;
			value->identity = 0;
		}
		if (!binding_place(evidence, binding, &place))
			continue;
		if (!(claimed & register_bit(binding->reg)))
			claims[binding->reg] = (struct claim){ 0 };
		claimed |= register_bit(binding->reg);
		add_claim(&claims[binding->reg], &place, binding->derived);
	}
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		struct value before = state->registers[reg];

		if (!(claimed & register_bit(reg)))
			continue;
		apply_claim(evidence, &state->registers[reg], &claims[reg]);
		if (value_is_unknown(&before) && state->registers[reg].kind == VALUE_POINTER)
			share_with_copies(state, &before, reg);
	}
}

/* Where in `outer` the step `inner` is; -1 if it is not. */
static int find_step(const struct field_path *outer, const struct step *inner)
{
	for (int i = 0; i < outer->depth; i++)
		if (type_same(outer->steps[i].record, inner->record) &&
		    outer->steps[i].offset == inner->offset)
			return i;
	return -1;
}

static bool path_holds(const struct field_path *outer, const struct field_path *inner)
{
	if (inner->depth)
		return find_step(outer, &inner->steps[0]) >= 0;
	return outer->depth || (outer->leaf && type_same(outer->leaf, inner->leaf));
}

/* Cuts `path` down to the inner types on which `other` agrees; false if there are none. */
static bool keep_common(struct field_path *path, const struct field_path *other)
{
	for (int i = 0; i < path->depth; i++) {
		if (find_step(other, &path->steps[i]) >= 0) {
			path->depth -= i;
			memmove(path->steps, path->steps + i, path->depth * sizeof(*path->steps));
			return true;
		}
	}
	return false;
}

/* Takes the largest type among answers that nest; where they do not, what they share. */
static enum typing reconcile(const struct field_path *found, int count, struct field_path *path)
{
	*path = found[0];
	for (int i = 1; i < count; i++)
		if (!path_holds(path, &found[i]) && path_holds(&found[i], path))
			*path = found[i];
	for (int i = 0; i < count; i++)
		if (!path_holds(path, &found[i]) && !keep_common(path, &found[i]))
			return TYPING_AMBIGUOUS;
	return TYPING_TYPED;
}

/* The address that `sum` gives if the register of `binding` is what that says. */
static bool place_by_binding(const struct type_evidence *evidence,
			     const struct var_binding *binding, const struct sum *sum,
			     struct type_place *place)
{
	struct value *reg = &evidence->state->registers[MAX(binding->reg, 0)];
	struct value flowed = *reg, address;

	if ((binding->reg != sum->base && binding->reg != sum->index) ||
	    !binding_place(evidence, binding, place))
		return false;
	*reg = value_pointer(*place);
	address = state_sum(evidence->program, evidence->state, sum);
	*reg = flowed;
	*place = address.place;
	return address.kind == VALUE_POINTER;
}

enum typing evidence_find_field(const struct type_evidence *evidence, const struct sum *sum,
				const struct access *access, struct field_path *path)
{
	struct value address = state_sum(evidence->program, evidence->state, sum);
	enum typing outcome = address.disputed ? TYPING_AMBIGUOUS : TYPING_NO_VARIABLE;
	struct field_path found[MAX_CANDIDATES];
	struct type_place place;
	int count = 0;

	if (address.kind == VALUE_FRAME || sum->base == evidence->program->lifter->stack_pointer)
		return TYPING_STACK;
	if (value_place(evidence->program, &address, &place))
		outcome = place_find_field(place, access, &found[count]);
	else if (address.kind == VALUE_STATIC)
		outcome = TYPING_UNNAMED_DATA;
	count += outcome == TYPING_TYPED;

	ARRAY_FOR_EACH(struct var_binding, binding, i, evidence->bindings)
		if (count < MAX_CANDIDATES && place_by_binding(evidence, binding, sum, &place))
			count += place_find_field(place, access, &found[count]) == TYPING_TYPED;
	return count ? reconcile(found, count, path) : outcome;
}

/* The type of the word at `address` in the frame, if it lies in this binding's variable. */
static struct type *frame_word_type(const struct type_evidence *evidence,
				    const struct var_binding *binding,
				    const struct type_place *address)
{
	struct value base = binding->reg < 0 ? value_exact(VALUE_FRAME, 0)
					     : evidence->state->registers[binding->reg];
	struct type_place place = { .type = binding->type,
				    .stride = address->stride,
				    .array_follows = true };

	if (binding->kind == BINDING_INTEGER || binding->kind == BINDING_HOME ||
	    !value_is_exact(&base, VALUE_FRAME))
		return NULL;
	place.offset = address->offset - base.place.offset +
		       (binding->kind == BINDING_MEMORY ? -binding->offset : binding->offset);
	return place_leaf(place, 8);
}

/* A slot has the type of the variable that lives there, else that of what was spilled to it. */
static struct value load_from_frame(const struct type_evidence *evidence,
				    const struct type_place *address)
{
	struct value value =
		address->stride ? value_unknown() : state_slot(evidence->state, address->offset);
	struct claim claim = { 0 };

	ARRAY_FOR_EACH(struct var_binding, binding, i, evidence->bindings) {
		struct value declared = value_of_type(evidence->program,
						      frame_word_type(evidence, binding, address));

		if (declared.kind == VALUE_POINTER)
			add_claim(&claim, &declared.place, false);
	}
	if (claim.weight)
		apply_claim(evidence, &value, &claim);
	return value;
}

struct value evidence_load(const struct type_evidence *evidence, const struct sum *sum)
{
	struct debug_program *program = evidence->program;
	struct value address = state_sum(program, evidence->state, sum);
	struct field_path path;

	if (address.kind == VALUE_FRAME)
		return load_from_frame(evidence, &address.place);
	if (value_is_exact(&address, VALUE_STATIC) &&
	    program_in_got(program, address.place.offset)) {
		uint64_t target = program_read_address(program, address.place.offset);

		return target ? value_exact(VALUE_STATIC, (int64_t)target) : value_unknown();
	}
	if (evidence_find_field(evidence, sum, &(struct access){ .size = 8 }, &path) !=
	    TYPING_TYPED)
		return value_unknown();
	return value_of_type(program, path.whole ? path.leaf : NULL);
}
