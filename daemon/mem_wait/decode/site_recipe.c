/* From the code around a site to a recipe for the address that it waited for. */
#include <errno.h>
#include <stdlib.h>

#include "inspect/job/job.h"
#include "mem_wait/decode/site_code.h"

/* A core runs a few instructions a nanosecond, so this rate exceeds its memory bandwidth. */
#define BULK_BYTES_PER_INSTRUCTION 2
/* A loop with fewer bytes than this to go may have only just begun, before any prefetch. */
#define SHORT_LOOP_BYTES 256
/* How far back an arm64 load may be from the instruction that waits for its result. */
#define ARM64_CONSUMER_REACH 4

/* Indexes of instructions; `last` is the branch back to `first`. */
struct loop {
	const struct site_code *code;
	int first;
	int last;
};

static bool find_innermost_loop(const struct site_code *code, int access, struct loop *loop)
{
	for (int last = access; last < code->count; last++)
		for (int first = access; code->at[last].has_target && first >= 0; first--)
			if (code->at[first].start == code->at[last].target) {
				*loop = (struct loop){ code, first, last };
				return true;
			}
	return false;
}

/* What one iteration adds to a register; false if it changes in any other way. */
static bool find_increment(const struct loop *loop, uint8_t reg, int64_t *increment)
{
	*increment = 0;
	for (int i = loop->first; i <= loop->last; i++) {
		const struct site_instruction *instruction = &loop->code->at[i];
		const struct site_effect *effect = &instruction->effect;
		const struct recipe_step *step = &effect->step;

		if (instruction->flow == FLOW_CALL)
			return false;
		if (!(instruction->writes & register_bit(reg)))
			continue;
		if (instruction->access.advance && instruction->access.base == reg)
			*increment += instruction->access.advance;
		else if (effect->kind != EFFECT_COMPUTE || effect->result != reg ||
			 effect->source != reg || register_bit(step->reg) ||
			 (step->op != RECIPE_ADD && step->op != RECIPE_SUBTRACT))
			return false;
		else
			*increment += (int64_t)(int32_t)step->constant *
				      (step->op == RECIPE_ADD ? 1 : -1);
	}
	return true;
}

static bool set_counter(const struct loop *loop, uint8_t counter, struct recipe_step limit,
			struct recipe *recipe)
{
	int64_t increment, drift;

	if (!find_increment(loop, counter, &increment) || !increment ||
	    !find_increment(loop, limit.reg, &drift) || drift)
		return false;
	recipe->shape.counted = true;
	recipe->counter = counter;
	recipe->limit = limit;
	recipe->last_stretch = llabs(increment) * SHORT_LOOP_BYTES / abs(recipe->shape.stride);
	return true;
}

/* The loop's last compare holds its limit; without one, it counts down to zero. */
static void find_counter(const struct loop *loop, struct recipe *recipe)
{
	const struct site_effect *effect;

	for (int i = loop->last - 1; i >= loop->first; i--) {
		effect = &loop->code->at[i].effect;
		if (!loop->code->at[i].is_test)
			continue;
		if (effect->kind == EFFECT_COMPARE &&
		    !set_counter(loop, effect->source, effect->step, recipe))
			set_counter(loop, effect->step.reg,
				    step_by_register(RECIPE_ADD, effect->source, 0), recipe);
		return;
	}
	effect = &loop->code->at[loop->last - 1].effect;
	if (effect->kind == EFFECT_COMPUTE)
		set_counter(loop, effect->result, step_by_constant(RECIPE_ADD, 0), recipe);
}

/* Recognises a loop that walks through memory in constant steps, which a prefetcher can follow. */
static void find_stride(const struct site_code *code, int access, struct recipe *recipe)
{
	const struct site_access *operand = &code->at[access].access;
	int64_t base, index, stride;
	struct loop loop;

	if (!find_innermost_loop(code, access, &loop) ||
	    !find_increment(&loop, operand->base, &base) ||
	    !find_increment(&loop, operand->index, &index))
		return;
	stride = base + index * (1 << operand->shift);
	if (llabs(stride) > CACHE_LINE / 2) {
		if (llabs(stride) >= BULK_BYTES_PER_INSTRUCTION * (loop.last - loop.first + 1))
			recipe->shape.pattern = PATTERN_BULK;
	} else if (stride) {
		recipe->shape.pattern = PATTERN_STRIDED;
		recipe->shape.stride = stride;
		find_counter(&loop, recipe);
	}
}

/* Whether the instruction accesses memory that is neither at a fixed address nor a stack slot. */
static bool has_varying_address(const struct site_code *code, int index)
{
	const struct site_access *access;

	if (index < 0)
		return false;
	access = &code->at[index].access;
	return access->present &&
	       (access->base != code->stack_pointer || register_bit(access->index));
}

/* A compare and the branch after it retire as one, so the sample lands where the branch went. */
static bool is_fused_access(const struct site_code *code, int branch)
{
	return branch > 0 && code->at[branch].flow == FLOW_BRANCH && code->at[branch - 1].is_test &&
	       has_varying_address(code, branch - 1);
}

/* An interrupt is taken once the oldest instruction retires, so just after one that stalls. */
static int find_x86_access(const struct site_code *code)
{
	int before = code->sampled - 1;

	if (code->at[code->sampled].access.repeats)
		return code->sampled;
	/* A loop's head is reached far more often from its end than from above. */
	for (int i = code->sampled; i < code->count; i++)
		if (is_fused_access(code, i) && code->at[i].target == 0)
			return i - 1;
	if (has_varying_address(code, before))
		return before;
	if (is_fused_access(code, before))
		return before - 1;
	for (int i = before; i > 0; i--)
		if (is_fused_access(code, i) && code->at[i].target == 0)
			return i - 1;
	return -1;
}

/* Arm cores may instead abandon the stalled load, or run on to the first use of its result. */
static int find_arm64_access(const struct site_code *code, uint32_t *changed)
{
	uint32_t wanted = code->at[code->sampled].reads;

	for (int i = code->sampled - 1;
	     i >= 0 && i >= code->sampled - ARM64_CONSUMER_REACH && code->at[i].flow == FLOW_NEXT;
	     i--) {
		const struct site_instruction *instruction = &code->at[i];

		if (has_varying_address(code, i) &&
		    (i == code->sampled - 1 || instruction->writes & wanted))
			return i;
		wanted &= ~instruction->writes;
		*changed |= instruction->writes;
	}
	*changed = 0;
	return has_varying_address(code, code->sampled) ? code->sampled : -1;
}

struct recipe site_recipe(struct decoder *decoder, const struct site_window *window)
{
	g_autofree struct site_code *code = g_new(struct site_code, 1);
	const struct site_instruction *instruction;
	struct recipe recipe = { 0 };
	uint32_t changed = 0;
	int index;

	if (!site_decode(decoder, window, code))
		return recipe;
	index = code->machine == MACHINE_X86_64 ? find_x86_access(code)
						: find_arm64_access(code, &changed);
	if (index < 0)
		return recipe;
	instruction = &code->at[index];
	recipe.shape.start = instruction->start;
	recipe.width = instruction->access.width;
	if (index != code->sampled && !instruction->access.repeats)
		changed |= instruction->writes;
	site_trace_address(code, index, changed, &recipe);
	if (instruction->access.repeats)
		recipe.shape.pattern = PATTERN_BULK;
	else if (recipe.step_count)
		find_stride(code, index, &recipe);
	return recipe;
}

int site_job(struct job *job)
{
	AUTO_DECODER decoder = { 0 };
	int result = 0;

	if (decoder_open(&decoder, THIS_MACHINE))
		return error_set(&job->error, ENOTSUP, "Capstone was built without this machine");
	while (result == 0 && job_receive(job) == 0) {
		struct site_window window;
		struct recipe recipe;

		if (job_read_arguments(job, &window, sizeof(window)) < 0)
			return -EBADMSG;
		recipe = site_recipe(&decoder, &window);
		result = job_reply(job, &recipe, sizeof(recipe));
	}
	return result;
}
