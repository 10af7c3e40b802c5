#include "mem_wait/decode/site_recipe.h"

/* How far back an arm64 load may be from the instruction that waits for its result. */
#define ARM64_CONSUMER_REACH 4

static bool can_roam(const struct site_code *code, int index)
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
	       can_roam(code, branch - 1);
}

/* An interrupt waits for the oldest instruction, so it lands just behind one that stalls. */
static int find_x86_access(const struct site_code *code)
{
	int before = code->sampled - 1;

	if (code->at[code->sampled].access.repeats)
		return code->sampled;
	/* A loop's head is reached far more often from its end than from above. */
	for (int i = code->sampled; i < code->count; i++)
		if (is_fused_access(code, i) && code->at[i].target == 0)
			return i - 1;
	if (can_roam(code, before))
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

		if (can_roam(code, i) && (i == code->sampled - 1 || instruction->writes & wanted))
			return i;
		wanted &= ~instruction->writes;
		*changed |= instruction->writes;
	}
	*changed = 0;
	return can_roam(code, code->sampled) ? code->sampled : -1;
}

void site_recipe(const struct site_code *code, struct recipe *recipe)
{
	uint32_t changed = 0;
	int index = code->machine == MACHINE_X86_64 ? find_x86_access(code)
						    : find_arm64_access(code, &changed);
	const struct site_instruction *instruction;

	*recipe = (struct recipe){ 0 };
	if (index < 0)
		return;
	instruction = &code->at[index];
	recipe->shape.start = instruction->start;
	recipe->width = instruction->access.width;
	if (instruction->access.repeats) {
		site_trace_address(code, index, 0, recipe);
		recipe->shape.pattern = PATTERN_BULK;
		return;
	}
	if (index != code->sampled)
		changed |= instruction->writes;
	site_trace_address(code, index, changed, recipe);
	if (recipe->step_count)
		site_find_stride(code, index, recipe);
}
