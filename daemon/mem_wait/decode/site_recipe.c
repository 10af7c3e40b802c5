/* From the code around a site to a recipe for the address that it waited for. */
#include <errno.h>

#include "inspect/job/job.h"
#include "mem_wait/decode/site_code.h"

/* How far back an arm64 load may be from the instruction that waits for its result. */
#define ARM64_CONSUMER_REACH 4
/* How far a store may be from a fence or branch after it, or from the load that it updates. */
#define STORE_REACH 8

/* Whether the instruction accesses memory other than a stack slot. */
static bool could_wait(const struct site_code *code, int index)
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
	       could_wait(code, branch - 1);
}

/* When stores back up, the next cannot start, and Zen 5 may stop at the branch that leads to it. */
static int find_blocked_store(const struct site_code *code)
{
	const struct site_instruction *branch = &code->at[code->sampled];

	for (int i = code->sampled - 1;
	     branch->flow == FLOW_BRANCH && i >= 0 && i >= code->sampled - STORE_REACH; i--)
		if (code->at[i].start == branch->target && could_wait(code, i) &&
		    code->at[i].access.traits & ACCESS_WRITES)
			return i;
	return -1;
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
	if (could_wait(code, before))
		return before;
	if (is_fused_access(code, before))
		return before - 1;
	for (int i = before; i > 0; i--)
		if (is_fused_access(code, i) && code->at[i].target == 0)
			return i - 1;
	return find_blocked_store(code);
}

/* Arm cores may instead abandon the stalled load, or run on to the first use of its result. */
static int find_arm64_access(const struct site_code *code, uint32_t *changed)
{
	uint32_t wanted = code->at[code->sampled].reads;

	for (int i = code->sampled - 1;
	     i >= 0 && i >= code->sampled - ARM64_CONSUMER_REACH && code->at[i].flow == FLOW_NEXT;
	     i--) {
		const struct site_instruction *instruction = &code->at[i];

		if (could_wait(code, i) && (i == code->sampled - 1 || instruction->writes & wanted))
			return i;
		wanted &= ~instruction->writes;
		*changed |= instruction->writes;
	}
	*changed = 0;
	return could_wait(code, code->sampled) ? code->sampled : -1;
}

/* A store leaves the pipeline before its line arrives, but a fence after it has to wait. */
static int find_fenced_store(const struct site_code *code, uint32_t *changed)
{
	for (int i = code->sampled - 1;
	     i >= 0 && i >= code->sampled - STORE_REACH && code->at[i].flow == FLOW_NEXT; i--) {
		if (could_wait(code, i) && code->at[i].access.traits & ACCESS_WRITES)
			return i;
		*changed |= code->at[i].writes;
	}
	return -1;
}

static int find_access(const struct site_code *code, uint32_t *changed)
{
	if (code->sampled && code->at[code->sampled - 1].is_fence)
		return find_fenced_store(code, changed);
	return code->machine == MACHINE_X86_64 ? find_x86_access(code)
					       : find_arm64_access(code, changed);
}

/* Of `count++` in three instructions, only the load gets samples, but the line is written too. */
static bool is_stored_again(const struct site_code *code, int index)
{
	const struct site_access *load = &code->at[index].access;
	uint32_t address = register_bit(load->base) | register_bit(load->index);

	for (int i = index; i < code->count && i <= index + STORE_REACH; i++) {
		const struct site_access *store = &code->at[i].access;

		if (store->present && store->traits & ACCESS_WRITES && store->base == load->base &&
		    store->index == load->index && store->displacement == load->displacement)
			return true;
		if (code->at[i].flow != FLOW_NEXT || code->at[i].writes & address)
			return false;
	}
	return false;
}

/* Either end of a copy may be the one that waits, so its recipe picks one at random. */
static void describe_string_operation(const struct site_access *access, struct recipe *recipe)
{
	struct recipe_step *step = recipe->steps;

	if (register_bit(access->index)) {
		*step++ = step_by_register(RECIPE_ADD, access->index, 0);
		*step++ = step_by_register(RECIPE_SUBTRACT, access->base, 0);
		*step++ = step_by_constant(RECIPE_MAYBE, 0);
		recipe->shape.traits = 0;
	}
	*step++ = step_by_register(RECIPE_ADD, access->base, 0);
	recipe->step_count = step - recipe->steps;
	recipe->stride = step_by_constant(RECIPE_ADD, CACHE_LINE);
	recipe->shape.traits |= ACCESS_ROAMS | ACCESS_INDEPENDENT;
	recipe->shape.loop_length = 1;
}

struct recipe site_recipe(struct decoder *decoder, const struct site_window *window)
{
	g_autofree struct site_code *code = g_new(struct site_code, 1);
	const struct site_instruction *instruction;
	struct recipe recipe = { .stride = step_by_constant(RECIPE_ADD, 0),
				 .count_by = step_by_constant(RECIPE_ADD, 0) };
	uint32_t changed = 0;
	int index;

	if (!site_decode(decoder, window, code))
		return recipe;
	index = find_access(code, &changed);
	if (index < 0)
		return recipe;
	instruction = &code->at[index];
	recipe.shape = (struct access_shape){ .start = instruction->start,
					      .width = instruction->access.width,
					      .traits = instruction->access.traits };
	if (instruction->access.repeats) {
		describe_string_operation(&instruction->access, &recipe);
		return recipe;
	}
	if (is_stored_again(code, index))
		recipe.shape.traits |= ACCESS_WRITES;
	if (index != code->sampled)
		changed |= instruction->writes;
	site_trace_address(code, index, changed, &recipe);
	site_describe_loop(code, index, &recipe);
	return recipe;
}

int site_job(struct job *job)
{
	AUTO_DECODER decoder = { 0 };
	int result = 0;

	if (decoder_open(&decoder, THIS_MACHINE))
		return error_set(&job->error, ENOTSUP, "Capstone was built without this machine");
	while (result == 0 && job_receive(job) == 0) {
		g_autoptr(GByteArray) recipes = g_byte_array_new();

		while (wire_more(&job->arguments)) {
			struct site_window window;
			struct recipe recipe;

			if (job_read_arguments(job, &window, sizeof(window)) < 0)
				return -EBADMSG;
			recipe = site_recipe(&decoder, &window);
			wire_put_bytes(recipes, &recipe, sizeof(recipe));
		}
		result = job_reply(job, recipes->data, recipes->len);
	}
	return result;
}
