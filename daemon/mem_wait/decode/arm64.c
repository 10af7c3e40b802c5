#include <glib.h>

#include "mem_wait/decode/site_code.h"

static bool is_narrow(unsigned int name)
{
	return name >= ARM64_REG_W0 && name <= ARM64_REG_W30;
}

static uint8_t register_of(unsigned int name)
{
	return arm64_register(name) < 0 ? RECIPE_NO_REGISTER : arm64_register(name);
}

static uint8_t operand_register(const cs_arm64_op *operand)
{
	return operand->type == ARM64_OP_REG ? register_of(operand->reg) : RECIPE_NO_REGISTER;
}

static uint8_t bytes_moved(const cs_insn *instruction, int registers)
{
	unsigned int name = instruction->detail->arm64.operands[0].reg;
	const char *mnemonic = instruction->mnemonic;

	if (g_str_has_suffix(mnemonic, "b") || g_str_has_suffix(mnemonic, "h"))
		return g_str_has_suffix(mnemonic, "b") ? 1 : 2;
	if (is_narrow(name) || g_str_has_suffix(mnemonic, "sw") ||
	    (name >= ARM64_REG_S0 && name <= ARM64_REG_S31))
		return 4 * registers;
	if ((name >= ARM64_REG_Q0 && name <= ARM64_REG_Q31) ||
	    (name >= ARM64_REG_V0 && name <= ARM64_REG_V31))
		return 16 * registers;
	return 8 * registers;
}

static uint8_t traits_of(const char *mnemonic)
{
	bool is_exclusive = strstr(mnemonic, "xr") || strstr(mnemonic, "xp");

	if (is_exclusive)
		return ACCESS_WRITES | ACCESS_ATOMIC;
	return g_str_has_prefix(mnemonic, "st") ? ACCESS_WRITES : 0;
}

static void describe_access(const cs_insn *instruction, int position, struct site_instruction *out)
{
	const cs_arm64 *arm64 = &instruction->detail->arm64;
	const cs_arm64_op *operand = &arm64->operands[position];
	const cs_arm64_op *post_index = position + 1 < arm64->op_count ? operand + 1 : NULL;
	bool is_load = g_str_has_prefix(instruction->mnemonic, "ld");

	out->access = (struct site_access){
		.present = true,
		.traits = traits_of(instruction->mnemonic),
		.base = register_of(operand->mem.base),
		.index = register_of(operand->mem.index),
		.signed_index = operand->ext == ARM64_EXT_SXTW,
		.unsigned_index = operand->ext == ARM64_EXT_UXTW,
		.shift = operand->shift.value & 7,
		.width = CLAMP(bytes_moved(instruction, position), 1, CACHE_LINE),
		.displacement = operand->mem.disp,
	};
	out->reads |= register_bit(out->access.base) | register_bit(out->access.index);
	for (int i = 0; is_load && i < position; i++)
		out->writes |= register_bit(operand_register(&arm64->operands[i]));
	if (is_load && position == 1) {
		out->effect.kind = EFFECT_LOAD;
		out->effect.result = operand_register(&arm64->operands[0]);
	}
	if (!arm64->writeback && !post_index)
		return;
	out->writes |= register_bit(out->access.base);
	if (!post_index || post_index->type == ARM64_OP_IMM)
		out->access.advance = post_index ? post_index->imm : operand->mem.disp;
}

static enum site_flow flow_of(const cs_insn *instruction)
{
	arm64_cc condition = instruction->detail->arm64.cc;

	switch (instruction->id) {
	case ARM64_INS_NOP:
		return FLOW_PADDING;
	case ARM64_INS_BL:
	case ARM64_INS_BLR:
	case ARM64_INS_SVC:
		return FLOW_CALL;
	case ARM64_INS_B:
		return condition == ARM64_CC_INVALID || condition == ARM64_CC_AL ? FLOW_JUMP
										 : FLOW_BRANCH;
	case ARM64_INS_BR:
	case ARM64_INS_RET:
	case ARM64_INS_BRK:
		return FLOW_JUMP;
	case ARM64_INS_CBZ:
	case ARM64_INS_CBNZ:
	case ARM64_INS_TBZ:
	case ARM64_INS_TBNZ:
		return FLOW_BRANCH;
	default:
		return FLOW_NEXT;
	}
}

static int arithmetic_of(unsigned int id)
{
	switch (id) {
	case ARM64_INS_ADD:
	case ARM64_INS_CMP:
		return RECIPE_ADD;
	case ARM64_INS_SUB:
		return RECIPE_SUBTRACT;
	case ARM64_INS_AND:
		return RECIPE_AND;
	case ARM64_INS_ORR:
		return RECIPE_OR;
	case ARM64_INS_EOR:
		return RECIPE_XOR;
	case ARM64_INS_MUL:
		return RECIPE_MULTIPLY;
	case ARM64_INS_LSL:
		return RECIPE_SHIFT_LEFT;
	case ARM64_INS_LSR:
	case ARM64_INS_ASR:
		return RECIPE_SHIFT_RIGHT;
	default:
		return -1;
	}
}

static bool step_of(enum recipe_op op, const cs_arm64_op *operand, struct recipe_step *step)
{
	uint8_t shift = operand->shift.value & 63;

	if (operand->shift.type != ARM64_SFT_INVALID && operand->shift.type != ARM64_SFT_LSL)
		return false;
	*step = operand->type == ARM64_OP_IMM
			? step_by_constant(op, (int64_t)((uint64_t)operand->imm << shift))
			: step_by_register(op, operand_register(operand), shift);
	return operand->type == ARM64_OP_IMM || register_bit(step->reg);
}

static void describe_effect(const cs_insn *instruction, struct site_instruction *out)
{
	const cs_arm64 *arm64 = &instruction->detail->arm64;
	const cs_arm64_op *last = &arm64->operands[arm64->op_count - 1];
	struct site_effect *effect = &out->effect;
	unsigned int id = instruction->id;

	effect->result = operand_register(&arm64->operands[0]);
	effect->narrow = is_narrow(arm64->operands[0].reg);
	if ((id == ARM64_INS_MOV || id == ARM64_INS_SXTW) && register_bit(operand_register(last))) {
		effect_compute(
			effect, operand_register(last),
			step_by_constant(id == ARM64_INS_MOV ? RECIPE_ADD : RECIPE_SIGN_EXTEND, 0));
	} else if (arithmetic_of(id) >= 0 && step_of(arithmetic_of(id), last, &effect->step)) {
		effect->kind = out->is_test ? EFFECT_COMPARE : EFFECT_COMPUTE;
		effect->source = operand_register(last - 1);
	} else if (id == ARM64_INS_UBFX && last->imm < 63) {
		/* The shift is lost, but the range is right. */
		effect_compute(effect, operand_register(&arm64->operands[1]),
			       step_by_constant(RECIPE_AND, (INT64_C(1) << last->imm) - 1));
	}
}

void site_describe_arm64(const cs_insn *instruction, struct site_instruction *out)
{
	const cs_arm64 *arm64 = &instruction->detail->arm64;
	unsigned int id = instruction->id;

	out->flow = flow_of(instruction);
	out->is_fence = id == ARM64_INS_DMB || id == ARM64_INS_DSB;
	out->is_test = id == ARM64_INS_CMP || id == ARM64_INS_CMN || id == ARM64_INS_TST ||
		       id == ARM64_INS_CCMP || id == ARM64_INS_CCMN;
	for (int i = 0; i < arm64->op_count; i++) {
		const cs_arm64_op *operand = &arm64->operands[i];

		if (operand->type == ARM64_OP_MEM) {
			describe_access(instruction, i, out);
			return;
		}
		if (i > 0 || out->is_test || out->flow != FLOW_NEXT)
			out->reads |= register_bit(operand_register(operand));
		out->has_target = operand->type == ARM64_OP_IMM &&
				  (out->flow == FLOW_BRANCH || out->flow == FLOW_JUMP);
		out->target = operand->imm;
	}
	if (out->flow != FLOW_NEXT || arm64->op_count < 2)
		return;
	if (!out->is_test)
		out->writes = register_bit(operand_register(&arm64->operands[0]));
	describe_effect(instruction, out);
}

/* Stands in for Capstone 4, which lacks the atomic instructions of Armv8.1. */
bool site_describe_arm64_atomic(const uint8_t *bytes, size_t size, struct site_instruction *out)
{
	uint32_t word = 0;
	bool is_cas, is_update;

	memcpy(&word, bytes, size < sizeof(word) ? 0 : sizeof(word));
	is_cas = (word & 0x3fa07c00) == 0x08a07c00;
	/* ldadd and its like, and swp, but not ldapr. */
	is_update = (word & 0x3f200c00) == 0x38200000 && (word >> 12 & 15) <= 8;
	if (!is_cas && !is_update)
		return false;
	out->size = sizeof(word);
	out->access = (struct site_access){ .present = true,
					    .traits = ACCESS_WRITES | ACCESS_ATOMIC,
					    .base = word >> 5 & 31,
					    .index = RECIPE_NO_REGISTER,
					    .width = 1 << (word >> 30) };
	out->reads = register_bit(out->access.base);
	/* As a result, register 31 is the zero register. */
	out->writes = register_bit((int)(is_cas ? word >> 16 : word) & 31) & INT32_MAX;
	return true;
}
