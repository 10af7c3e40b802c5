/*
 * A load often overwrites a register that its own address needs. The instructions before it may
 * show how to compute that register again, or where to load it from. If they do not, a substitute
 * may serve: in a pointer chase, the loaded value is the next address; and if only the size of an
 * index's table is known, the index is taken to be anywhere in the table.
 */
#include <glib.h>

#include "mem_wait/decode/site_code.h"

/* Leaves room for the step that starts the address, and for those that finish it. */
#define TRACE_STEPS (RECIPE_STEPS - 4)
#define MAX_RELOADS 2

/* A walk backwards from the access, in search of where `wanted` came from. */
struct trace {
	const struct site_code *code;
	int access;
	int at;
	uint32_t changed; /* registers written between `at` and the sample */
	uint32_t advanced; /* those that were only moved on, and so give a likely value */
	uint8_t wanted;
	int reloads;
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

static bool copies(const struct site_effect *effect, uint8_t source)
{
	return effect->kind == EFFECT_COMPUTE && effect->source == source && !effect->narrow &&
	       effect->step.op == RECIPE_ADD && !register_bit(effect->step.reg);
}

/* The effect that last set the wanted register, or that left a copy of it. */
static const struct site_effect *find_definition(struct trace *trace)
{
	while (step_back(trace) && trace->at != trace->access) {
		const struct site_instruction *instruction = &trace->code->at[trace->at];
		const struct site_effect *effect = &instruction->effect;

		if (copies(effect, trace->wanted) && survives(trace, effect->result))
			return effect;
		*(only_advances(instruction) ? &trace->advanced : &trace->changed) |=
			instruction->writes;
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

/* Records one load, to be made again. False if both of its registers have been overwritten. */
static bool reload(struct trace *trace, const struct site_access *from)
{
	struct recipe_step read = { .op = RECIPE_READ,
				    .constant = from->displacement,
				    .width = from->width };

	if (!from->present || from->advance || from->signed_index || from->unsigned_index ||
	    from->width > sizeof(uint64_t) || trace->reloads++ == MAX_RELOADS)
		return false;
	if (survives(trace, from->index)) {
		read.reg = from->index;
		read.shift = from->shift;
		trace->wanted = from->base;
		return push(trace, read);
	}
	read.reg = from->base;
	trace->wanted = from->index;
	return survives(trace, from->base) && push(trace, read) &&
	       push(trace, step_by_constant(RECIPE_SHIFT_LEFT, from->shift));
}

/* Walks back until the wanted register is one that the sample still has. False if it cannot. */
static bool walk_back(struct trace *trace, bool may_reload)
{
	while (!survives(trace, trace->wanted)) {
		const struct site_effect *effect = find_definition(trace);

		if (!effect)
			return false;
		if (effect->result != trace->wanted) {
			trace->wanted = effect->result;
			return push(trace,
				    step_by_constant(RECIPE_SUBTRACT, effect->step.constant));
		}
		if (effect->kind == EFFECT_LOAD
			    ? !may_reload || !reload(trace, &trace->code->at[trace->at].access)
			    : effect->kind != EFFECT_COMPUTE || !undo(trace, effect))
			return false;
	}
	return true;
}

/* Whether a step limits a value's range, as when a hash is reduced to the size of its table. */
static bool bounds_an_index(const struct trace *trace)
{
	for (const struct recipe_step *step = trace->steps; step < trace->steps + trace->count;
	     step++)
		if (step->op == RECIPE_REMAINDER ||
		    (step->op == RECIPE_SHIFT_RIGHT && step->constant >= 32) ||
		    (step->op == RECIPE_AND &&
		     (register_bit(step->reg) || (uint64_t)step->constant < INT32_MAX)))
			return true;
	return false;
}

/* Sets the step that a substitute starts from; false if there is none. */
static bool find_substitute(struct trace *trace, struct recipe_step *first)
{
	const struct site_instruction *load = &trace->code->at[trace->access];
	uint8_t lost = trace->wanted;

	walk_back(trace, false);
	*first = step_by_register(RECIPE_ADD, lost, 0);
	if (trace->looped && trace->at == trace->access)
		return true;
	if (lost == load->access.index) {
		*first = step_by_constant(RECIPE_GUESS, 0);
		return bounds_an_index(trace);
	}
	/* What a pointer points to is about as likely to be cached as the pointer was. */
	trace->count = 0;
	return load->effect.kind == EFFECT_LOAD && load->access.width == sizeof(uint64_t);
}

/* Appends steps that give the wanted register's old value, or a substitute for it. */
static bool recover(const struct trace *start, struct recipe *recipe)
{
	struct trace trace = *start;
	bool is_exact = walk_back(&trace, true);
	struct recipe_step first = step_by_register(RECIPE_ADD, trace.wanted, 0);

	if (!is_exact) {
		trace = *start;
		if (!find_substitute(&trace, &first))
			return false;
	}
	append(recipe, first);
	while (trace.count)
		append(recipe, trace.steps[--trace.count]);
	for (int i = 0; i < recipe->step_count; i++)
		if (!is_exact || trace.advanced & register_bit(recipe->steps[i].reg))
			recipe->shape.traits |= ACCESS_SUBSTITUTE;
	return true;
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
	trace.wanted = base_is_lost ? operand->base : operand->index;
	if (base_is_lost) {
		if (!survives(&trace, operand->index) || !recover(&trace, recipe))
			return;
		rest.reg = operand->index;
		rest.shift = operand->shift;
	} else if (register_bit(operand->index)) {
		if (!recover(&trace, recipe))
			return;
		scale_index(operand, recipe);
	}
	append(recipe, rest);
}
