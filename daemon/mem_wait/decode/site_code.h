/*
 * The instructions around a sampled address, in terms that x86-64 and arm64 share: just enough to
 * find a memory access and to say where its address came from.
 */
#pragma once

#include "bpf/shared/mem_wait/recipe.h"
#include "inspect/machine/registers.h"
#include "mem_wait/recipe.h"

enum site_flow {
	FLOW_NEXT,
	FLOW_PADDING,
	FLOW_BRANCH, /* conditional */
	FLOW_JUMP, /* never reaches the next instruction; a return too */
	FLOW_CALL,
};

/* The address is base + (index << shift) + displacement, as the registers were beforehand. */
struct site_access {
	bool present; /* false too for a thread-local variable */
	uint8_t traits; /* ACCESS_WRITES and ACCESS_ATOMIC */
	bool repeats; /* a string instruction, which an interrupt stops half-way */
	bool signed_index; /* the index has 32 bits, with this or the next */
	bool unsigned_index;
	uint8_t base; /* the instruction pointer stands for the sampled address */
	uint8_t index;
	uint8_t shift;
	uint8_t width;
	int64_t displacement;
	int64_t advance; /* what the instruction then adds to its base */
};

enum site_effect_kind {
	EFFECT_UNKNOWN,
	EFFECT_COMPUTE, /* result = source, changed by `step` */
	EFFECT_LOAD, /* result = what the access read */
	EFFECT_COMPARE, /* of source with the operand of `step` */
};

struct site_effect {
	enum site_effect_kind kind;
	uint8_t result;
	uint8_t source;
	bool narrow; /* the result is cut to 32 bits */
	struct recipe_step step;
};

struct site_instruction {
	int start; /* bytes from the sampled address, as is `target` */
	int size;
	enum site_flow flow;
	bool has_target;
	bool is_test; /* only sets flags, so a core may fuse it with a branch */
	bool is_fence; /* it waits for the stores before it, and has no data of its own */
	int64_t target;
	uint32_t reads; /* masks of registers */
	uint32_t writes;
	struct site_access access;
	struct site_effect effect;
};

struct site_code {
	enum machine machine;
	uint8_t stack_pointer;
	int count;
	int sampled; /* index of the instruction at the sampled address */
	struct site_instruction at[SITE_WINDOW_SIZE];
};

_Static_assert(RECIPE_REGISTERS == REGISTER_COUNT, "register_bit() serves recipes too");

static inline struct recipe_step step_by_constant(enum recipe_op op, int64_t constant)
{
	return (struct recipe_step){ .op = op, .reg = RECIPE_NO_REGISTER, .constant = constant };
}

static inline struct recipe_step step_by_register(enum recipe_op op, uint8_t reg, uint8_t shift)
{
	return (struct recipe_step){ .op = op, .reg = reg, .shift = shift };
}

static inline void effect_compute(struct site_effect *effect, uint8_t source,
				  struct recipe_step step)
{
	effect->kind = EFFECT_COMPUTE;
	effect->source = source;
	effect->step = step;
}

/* A recipe with no steps if no access would leave a sample at the site. */
struct recipe site_recipe(struct decoder *decoder, const struct site_window *window);

/* False if no instruction can be shown to start at the sampled address. */
bool site_decode(struct decoder *decoder, const struct site_window *window, struct site_code *code);
/*
 * Sets the steps that give the address, if any can. `access` is an index into `code`, and
 * `changed` is the mask of the registers written from that instruction until the sample.
 */
void site_trace_address(const struct site_code *code, int access, uint32_t changed,
			struct recipe *recipe);
/* Sets the stride and the traits that the loop around that access shows, if there is one. */
void site_describe_loop(const struct site_code *code, int access, struct recipe *recipe);

/* Each machine's part. `out` arrives as an instruction that does nothing. */
void site_describe_x86(csh capstone, const cs_insn *instruction, struct site_instruction *out);
bool site_describe_evex(const uint8_t *bytes, size_t size, struct site_instruction *out);
bool site_describe_arm64_atomic(const uint8_t *bytes, size_t size, struct site_instruction *out);
void site_describe_arm64(const cs_insn *instruction, struct site_instruction *out);
