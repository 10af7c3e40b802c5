/*
 * A load often overwrites a register that its own address needs. The instructions before it may
 * show how to recompute that register from others that are intact. If they do not, the loaded value
 * is used as a substitute: in a pointer chase it is the next address. If only the size of an
 * index's table is known, the index is taken to be anywhere in the table.
 */
#include <glib.h>

#include "mem_wait/decode/site_code.h"

/* Leaves room for the steps that start a substitute, and for those that finish the address. */
#define TRACE_STEPS (RECIPE_STEPS - 6)

/* A walk backwards from the access, in search of where `wanted` came from. */
struct trace {
	const struct site_code *code;
	int access;
	int at;
	uint32_t changed; /* registers written between `at` and the sample */
	uint8_t wanted;
	bool looped;
	int count;
	struct recipe_step steps[TRACE_STEPS]; /* last first */
};

static void append(struct recipe *recipe, struct recipe_step step)
{
	g_assert(recipe->step_count < RECIPE_STEPS);
	recipe->steps[recipe->step_count++] = step;
}

static bool survives(const struct trace *trace, uint8_t reg)
{
	return !(trace->changed & register_bit(reg));
}

/* Moves to the instruction that most likely ran just before; false if there is no telling. */
static bool step_back(struct trace *trace)
{
	const struct site_code *code = trace->code;
	int start = code->at[trace->at].start;

	for (int i = code->count - 1; i >= 0; i--) {
		if (!code->at[i].has_target || code->at[i].target != start)
			continue;
		if (i < trace->access || trace->looped)
			return false;
		trace->looped = true;
		trace->at = i;
		return true;
	}
	/* Stop at padding too: it aligns the head of a loop whose end is outside the window. */
	return trace->at-- > 0 &&
	       (code->at[trace->at].flow == FLOW_NEXT || code->at[trace->at].flow == FLOW_BRANCH);
}

/* Whether the register's new value varies as widely as its old one, and so can replace it. */
static bool only_advances(const struct site_instruction *instruction)
{
	const struct site_effect *effect = &instruction->effect;
	enum recipe_op op = effect->step.op;

	return effect->kind == EFFECT_COMPUTE && effect->source == effect->result &&
	       (op == RECIPE_ADD || op == RECIPE_SUBTRACT || op == RECIPE_MULTIPLY ||
		op == RECIPE_XOR);
}

/* The effect that last set the wanted register. */
static const struct site_effect *find_definition(struct trace *trace)
{
	while (step_back(trace) && trace->at != trace->access) {
		const struct site_instruction *instruction = &trace->code->at[trace->at];
		const struct site_effect *effect = &instruction->effect;

		if (!only_advances(instruction))
			trace->changed |= instruction->writes;
		if (instruction->writes & register_bit(trace->wanted))
			return effect->result == trace->wanted ? effect : NULL;
	}
	return NULL;
}

static bool push(struct trace *trace, struct recipe_step step)
{
	if (step.op == RECIPE_ADD && !register_bit(step.reg) && !step.constant)
		return true;
	if (trace->count == TRACE_STEPS)
		return false;
	trace->steps[trace->count++] = step;
	return true;
}

static bool commutes(enum recipe_op op)
{
	return op == RECIPE_ADD || op == RECIPE_AND || op == RECIPE_OR || op == RECIPE_XOR ||
	       op == RECIPE_MULTIPLY;
}

/* Records one computation. False if both of its inputs have been overwritten. */
static bool undo(struct trace *trace, const struct site_effect *effect)
{
	struct recipe_step step = effect->step;

	if (effect->narrow && step.op != RECIPE_AND && step.op != RECIPE_REMAINDER &&
	    !push(trace, step_by_constant(RECIPE_AND, UINT32_MAX)))
		return false;
	if (survives(trace, step.reg)) {
		trace->wanted = effect->source;
		return push(trace, step);
	}
	if (!survives(trace, effect->source) || !commutes(step.op))
		return false;
	trace->wanted = step.reg;
	step.reg = effect->source;
	step.shift = 0;
	return push(trace, step) &&
	       (!effect->step.shift ||
		push(trace, step_by_constant(RECIPE_SHIFT_LEFT, effect->step.shift)));
}

static bool is_stack_slot(const struct trace *trace, const struct site_access *access)
{
	bool framed = access->base == trace->code->frame_pointer &&
		      (access->displacement < 0 || trace->code->machine == MACHINE_ARM64);

	return access->present && !register_bit(access->index) && access->width >= 4 &&
	       survives(trace, access->base) &&
	       (access->base == trace->code->stack_pointer || framed);
}

/*
 * The register was itself loaded, from memory that is not safe to read again. It can point to as
 * many cache lines as there are addresses that it was loaded from. This finds a step that varies as
 * widely as those addresses, to use in its place.
 */
static bool find_proxy(struct trace *trace, struct recipe_step *proxy)
{
	uint8_t shift = 0;

	do {
		const struct site_instruction *instruction = &trace->code->at[trace->at];
		const struct site_access *access = &instruction->access;

		if (instruction->effect.kind == EFFECT_COMPUTE) {
			trace->wanted = instruction->effect.source;
		} else if (instruction->effect.kind == EFFECT_LOAD && access->present) {
			bool indexed = register_bit(access->index) && access->shift;

			trace->wanted = indexed ? access->index : access->base;
			shift = indexed ? CACHE_LINE_SHIFT : CACHE_LINE_SHIFT - 3;
		} else {
			return false;
		}
		*proxy = step_by_register(RECIPE_ADD, trace->wanted, shift);
		if (survives(trace, trace->wanted))
			return register_bit(trace->wanted);
	} while (find_definition(trace));
	return false;
}

static bool takes_top_bits(const struct recipe_step *step)
{
	return step->op == RECIPE_SHIFT_RIGHT && step->constant >= 16;
}

/* Whether the step limits a value's range, as when a hash is reduced to the size of its table. */
static bool bounds_an_index(const struct recipe_step *step)
{
	if (step->op == RECIPE_AND)
		return register_bit(step->reg) || (uint64_t)step->constant < INT32_MAX;
	return step->op == RECIPE_REMAINDER || (takes_top_bits(step) && step->constant >= 32);
}

static bool any_step(const struct trace *trace, bool (*test)(const struct recipe_step *step))
{
	for (int i = 0; i < trace->count; i++)
		if (test(&trace->steps[i]))
			return true;
	return false;
}

static void start_substitute(struct trace *trace, uint8_t lost, bool was_loaded,
			     struct recipe *recipe)
{
	bool is_chase = trace->looped && trace->at == trace->access;
	bool is_index = lost == trace->code->at[trace->access].access.index;
	struct recipe_step proxy;

	append(recipe, step_by_register(RECIPE_ADD, lost, 0));
	if (was_loaded && find_proxy(trace, &proxy)) {
		append(recipe, proxy);
		recipe->shape.pattern = PATTERN_INDIRECT;
	} else if (!is_chase && is_index && any_step(trace, bounds_an_index)) {
		append(recipe, step_by_constant(RECIPE_GUESS, 0));
		return;
	}
	/* A right shift would turn a small substitute into 0, so scramble its bits first. */
	if (any_step(trace, takes_top_bits))
		append(recipe, step_by_constant(RECIPE_SCRAMBLE, 0));
}

/* Appends steps that compute the `lost` register's old value, or a substitute for it. */
static void recover(struct trace *trace, uint8_t lost, struct recipe *recipe)
{
	trace->wanted = lost;
	while (!survives(trace, trace->wanted)) {
		const struct site_effect *effect = find_definition(trace);
		bool was_loaded = effect && effect->kind == EFFECT_LOAD;
		const struct site_access *from =
			was_loaded ? &trace->code->at[trace->at].access : NULL;

		if (effect && effect->kind == EFFECT_COMPUTE && undo(trace, effect))
			continue;
		if (from && is_stack_slot(trace, from)) {
			append(recipe, (struct recipe_step){ .op = RECIPE_READ_STACK,
							     .reg = from->base,
							     .constant = from->displacement });
			if (from->width == 4)
				append(recipe, step_by_constant(RECIPE_AND, UINT32_MAX));
		} else {
			start_substitute(trace, lost, was_loaded, recipe);
		}
		break;
	}
	if (!recipe->step_count)
		append(recipe, step_by_register(RECIPE_ADD, trace->wanted, 0));
	while (trace->count)
		append(recipe, trace->steps[--trace->count]);
}

static void scale_index(const struct site_access *access, struct recipe *recipe)
{
	if (access->signed_index)
		append(recipe, step_by_constant(RECIPE_SIGN_EXTEND, 0));
	else if (access->unsigned_index)
		append(recipe, step_by_constant(RECIPE_AND, UINT32_MAX));
	if (access->shift)
		append(recipe, step_by_constant(RECIPE_SHIFT_LEFT, access->shift));
}

void site_trace_address(const struct site_code *code, int access, uint32_t changed,
			struct recipe *recipe)
{
	const struct site_access *operand = &code->at[access].access;
	struct trace trace = { .code = code, .access = access, .at = access, .changed = changed };
	struct recipe_step rest = step_by_register(RECIPE_ADD, operand->base, 0);
	bool base_is_lost = !survives(&trace, operand->base) && !operand->advance;

	rest.constant = operand->displacement - (changed ? operand->advance : 0);
	if (base_is_lost && survives(&trace, operand->index)) {
		recover(&trace, operand->base, recipe);
		rest.reg = operand->index;
		rest.shift = operand->shift;
	} else if (register_bit(operand->index)) {
		recover(&trace, operand->index, recipe);
		scale_index(operand, recipe);
		/* With the base lost, only the index shows how widely the addresses vary. */
		if (base_is_lost)
			rest.reg = RECIPE_NO_REGISTER;
	}
	append(recipe, rest);
}
