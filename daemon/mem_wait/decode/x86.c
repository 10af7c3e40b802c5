#include <glib.h>

#include "mem_wait/decode/site_code.h"

/* From DWARF's numbers to those of recipes. */
static const uint8_t pt_regs_number[X86_REGISTER_COUNT] = {
	10, 12, 11, 5, 13, 14, X86_FRAME_POINTER, X86_STACK_POINTER, 9, 8, 7, 6, 3, 2, 1, 0
};

static uint8_t register_of(unsigned int name)
{
	int number = x86_register(name);

	return number < 0 ? RECIPE_NO_REGISTER : pt_regs_number[number];
}

static uint8_t operand_register(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG ? register_of(operand->reg) : RECIPE_NO_REGISTER;
}

static struct site_access access_of(const cs_x86_op *operand, int next_instruction)
{
	const x86_op_mem *memory = &operand->mem;
	struct site_access access = {
		.base = register_of(memory->base),
		.index = register_of(memory->index),
		.shift = g_bit_nth_lsf(MAX(memory->scale, 1), -1),
		.width = CLAMP(operand->size, 1, CACHE_LINE),
		.displacement = memory->disp,
	};
	bool vector_index = memory->index != X86_REG_INVALID && !register_bit(access.index);

	if (memory->base == X86_REG_RIP) {
		access.base = X86_INSTRUCTION_POINTER;
		access.displacement += next_instruction;
	}
	access.present = (register_bit(access.base) | register_bit(access.index)) &&
			 !vector_index && memory->segment != X86_REG_FS &&
			 memory->segment != X86_REG_GS;
	return access;
}

/* Capstone's own word on this is wrong for many stores of vectors. */
static uint8_t traits_of(const cs_insn *instruction)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	unsigned int id = instruction->id;

	if (x86->prefix[0] == X86_PREFIX_LOCK || id == X86_INS_XCHG)
		return ACCESS_WRITES | ACCESS_ATOMIC;
	if (x86->operands[0].type != X86_OP_MEM || id == X86_INS_CMP || id == X86_INS_TEST ||
	    id == X86_INS_BT || id == X86_INS_CMPSB)
		return 0;
	return x86->op_count > 1 || x86->operands[0].access & CS_AC_WRITE ? ACCESS_WRITES : 0;
}

static void describe_access(const cs_insn *instruction, struct site_instruction *out)
{
	const cs_x86 *x86 = &instruction->detail->x86;

	for (int i = 0; i < x86->op_count; i++) {
		struct site_access access;

		if (x86->operands[i].type != X86_OP_MEM)
			continue;
		access = access_of(&x86->operands[i], out->start + out->size);
		/* A string instruction has no index, so that holds its second address. */
		if (out->access.present)
			out->access.index = access.base;
		else
			out->access = access;
	}
	out->access.traits = traits_of(instruction);
	out->access.repeats =
		x86_is_string_instruction(instruction) &&
		(x86->prefix[0] == X86_PREFIX_REP || x86->prefix[0] == X86_PREFIX_REPNE);
}

static enum site_flow flow_of(csh capstone, const cs_insn *instruction)
{
	switch (instruction->id) {
	case X86_INS_NOP:
		return FLOW_PADDING;
	case X86_INS_CALL:
	case X86_INS_SYSCALL:
		return FLOW_CALL;
	case X86_INS_JMP:
	case X86_INS_RET:
	case X86_INS_UD2:
	case X86_INS_INT3:
		return FLOW_JUMP;
	default:
		return cs_insn_group(capstone, instruction, CS_GRP_JUMP) ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static uint32_t writes_of(csh capstone, const cs_insn *instruction)
{
	uint32_t written = x86_written_registers(capstone, instruction), writes = 0;

	for (int number = 0; number < X86_REGISTER_COUNT; number++)
		if (written & register_bit(number))
			writes |= register_bit(pt_regs_number[number]);
	return writes;
}

static uint32_t reads_of(const cs_insn *instruction)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	const cs_x86_op *operands = x86->operands;
	uint32_t reads = 0;

	if (instruction->id == X86_INS_XOR && operands[1].type == X86_OP_REG &&
	    operand_register(operands) == operand_register(operands + 1))
		return 0;
	for (int i = 0; i < instruction->detail->regs_read_count; i++)
		reads |= register_bit(register_of(instruction->detail->regs_read[i]));
	for (int i = 0; i < x86->op_count; i++) {
		if (operands[i].type == X86_OP_MEM)
			reads |= register_bit(register_of(operands[i].mem.base)) |
				 register_bit(register_of(operands[i].mem.index));
		else if (operands[i].access & CS_AC_READ)
			reads |= register_bit(operand_register(&operands[i]));
	}
	return reads;
}

static int arithmetic_of(unsigned int id)
{
	switch (id) {
	case X86_INS_ADD:
		return RECIPE_ADD;
	case X86_INS_SUB:
		return RECIPE_SUBTRACT;
	case X86_INS_AND:
		return RECIPE_AND;
	case X86_INS_OR:
		return RECIPE_OR;
	case X86_INS_XOR:
		return RECIPE_XOR;
	case X86_INS_IMUL:
		return RECIPE_MULTIPLY;
	case X86_INS_SHL:
	case X86_INS_SAL:
	case X86_INS_SHLX:
		return RECIPE_SHIFT_LEFT;
	case X86_INS_SHR:
	case X86_INS_SAR: /* an index is seldom negative */
	case X86_INS_SHRX:
	case X86_INS_SARX:
		return RECIPE_SHIFT_RIGHT;
	default:
		return -1;
	}
}

static bool step_of(enum recipe_op op, const cs_x86_op *operand, struct recipe_step *step)
{
	*step = operand->type == X86_OP_IMM ? step_by_constant(op, operand->imm)
					    : step_by_register(op, operand_register(operand), 0);
	return operand->type == X86_OP_IMM || register_bit(step->reg);
}

static void describe_move(unsigned int id, const cs_x86_op *from, struct site_effect *effect)
{
	uint8_t source = operand_register(from);

	if (from->type == X86_OP_MEM)
		effect->kind = EFFECT_LOAD;
	else if (from->type == X86_OP_IMM)
		effect_compute(effect, RECIPE_NO_REGISTER, step_by_constant(RECIPE_ADD, from->imm));
	else if (!register_bit(source))
		return;
	else if (id == X86_INS_MOVSXD)
		effect_compute(effect, source, step_by_constant(RECIPE_SIGN_EXTEND, 0));
	else if (from->size < 4)
		effect_compute(effect, source,
			       step_by_constant(RECIPE_AND, (1 << 8 * from->size) - 1));
	else
		effect_compute(effect, source, step_by_constant(RECIPE_ADD, 0));
}

static void describe_lea(const struct site_access *sum, struct site_effect *effect)
{
	struct recipe_step step = step_by_register(RECIPE_ADD, sum->index, sum->shift);

	step.constant = sum->displacement;
	if (!sum->present)
		return;
	if (sum->base == sum->index && !sum->displacement)
		effect_compute(effect, sum->base,
			       step_by_constant(RECIPE_MULTIPLY, (1 << sum->shift) + 1));
	else
		effect_compute(effect, sum->base, step);
}

static void describe_effect(const cs_insn *instruction, struct site_instruction *out)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	const cs_x86_op *first = &x86->operands[0], *last = first + MAX(x86->op_count, 1) - 1;
	struct site_effect *effect = &out->effect;
	unsigned int id = instruction->id;
	struct recipe_step step;

	if (id == X86_INS_CDQE) {
		effect->result = register_of(X86_REG_RAX);
		effect_compute(effect, effect->result, step_by_constant(RECIPE_SIGN_EXTEND, 0));
		return;
	}
	effect->result = x86->op_count ? operand_register(first) : RECIPE_NO_REGISTER;
	effect->narrow = first->size == 4;
	if (!register_bit(effect->result) || first->size < 4)
		return;
	if (id == X86_INS_MOV || id == X86_INS_MOVABS || id == X86_INS_MOVZX ||
	    id == X86_INS_MOVSX || id == X86_INS_MOVSXD) {
		describe_move(id, last, effect);
	} else if (id == X86_INS_LEA) {
		describe_lea(&out->access, effect);
	} else if (id == X86_INS_INC || id == X86_INS_DEC) {
		effect_compute(effect, effect->result,
			       step_by_constant(RECIPE_ADD, id == X86_INS_INC ? 1 : -1));
	} else if (id == X86_INS_DIV || id == X86_INS_IDIV) {
		effect_compute(effect, register_of(X86_REG_RAX),
			       step_by_register(RECIPE_REMAINDER, effect->result, 0));
		effect->result = register_of(X86_REG_RDX);
	} else if (id == X86_INS_CMP && step_of(RECIPE_ADD, last, &step)) {
		effect_compute(effect, effect->result, step);
		effect->kind = EFFECT_COMPARE;
	} else if (arithmetic_of(id) >= 0 && x86->op_count > 1 && last[-1].type == X86_OP_REG &&
		   step_of(arithmetic_of(id), last, &step)) {
		effect_compute(effect, operand_register(last - 1), step);
	}
}

void site_describe_x86(csh capstone, const cs_insn *instruction, struct site_instruction *out)
{
	const cs_x86 *x86 = &instruction->detail->x86;

	out->flow = flow_of(capstone, instruction);
	if (out->flow != FLOW_NEXT) {
		out->has_target = out->flow != FLOW_CALL && x86->op_count == 1 &&
				  x86->operands[0].type == X86_OP_IMM;
		out->target = x86->operands[0].imm;
		return;
	}
	out->is_test = instruction->id == X86_INS_CMP || instruction->id == X86_INS_TEST;
	out->reads = reads_of(instruction);
	out->writes = writes_of(capstone, instruction);
	describe_access(instruction, out);
	describe_effect(instruction, out);
	/* Compilers and the JVM also make one of a locked instruction on the stack. */
	out->is_fence =
		instruction->id == X86_INS_MFENCE ||
		(out->access.traits & ACCESS_ATOMIC && out->access.base == X86_STACK_POINTER);
	if (instruction->id == X86_INS_LEA)
		out->access.present = false;
}

/* Reads the operand that starts at a ModRM byte. */
static void read_evex_operand(const uint8_t *modrm, uint8_t extensions, struct site_access *access)
{
	int mode = modrm[0] >> 6, base = modrm[0] & 7;
	const uint8_t *next = modrm + 1;
	int32_t displacement;

	access->base = access->index = RECIPE_NO_REGISTER;
	if (mode == 3)
		return;
	if (base == 4) {
		int index = (*next >> 3 & 7) | (extensions & 0x40 ? 0 : 8);

		access->index = index == 4 ? RECIPE_NO_REGISTER : x86_encoded_register(index);
		access->shift = *next >> 6;
		base = *next++ & 7;
	}
	if (mode != 0 || base != 5)
		access->base = x86_encoded_register(base | (extensions & 0x20 ? 0 : 8));
	access->present = register_bit(access->base) | register_bit(access->index);
	if (mode == 1) {
		/* Scaled by the operand's size, which is nearly always the vector's. */
		access->displacement = (int8_t)*next * access->width;
	} else if (mode == 2 || base == 5) {
		memcpy(&displacement, next, sizeof(displacement));
		access->displacement = displacement;
	}
}

/* AVX-512's instructions between mask registers, or those and general ones, have a VEX prefix. */
static bool is_mask_instruction(const uint8_t *bytes, struct x86_vector vector)
{
	uint8_t opcode = vector.opcode;

	return vector.length && vector.prefix_size < 4 && vector.map == 1 &&
	       ((opcode >= 0x41 && opcode <= 0x4b) || (opcode >= 0x90 && opcode <= 0x99)) &&
	       bytes[vector.prefix_size + 1] >= 0xc0;
}

/* Stands in for Capstone 4, which lacks much of the AVX-512 in glibc's string functions. */
bool site_describe_evex(const uint8_t *bytes, size_t size, struct site_instruction *out)
{
	static const uint8_t stores[] = { 0x11, 0x29, 0x2b, 0x7f, 0xe7 };
	struct x86_vector vector = x86_vector_read(bytes, size);

	/* Bit 3 of a long prefix's second byte is reserved. */
	if (!vector.map || vector.map > 3 || (vector.prefix_size > 2 && bytes[1] & 8))
		return false;
	if (is_mask_instruction(bytes, vector)) {
		int result = (bytes[vector.prefix_size + 1] >> 3 & 7) | (bytes[1] & 0x80 ? 0 : 8);

		/* Only this kmov writes a general register. */
		out->writes =
			vector.opcode == 0x93 ? register_bit(x86_encoded_register(result)) : 0;
		out->size = vector.length;
		return true;
	}
	if (vector.prefix_size != 4 || !(bytes[2] & 4))
		return false;
	out->size = vector.length ?: -1;
	if (!vector.length)
		return true;
	out->access.width = MIN(16 << (bytes[3] >> 5 & 3), CACHE_LINE);
	read_evex_operand(&bytes[5], bytes[1], &out->access);
	if (vector.map == 1 && memchr(stores, vector.opcode, sizeof(stores)))
		out->access.traits = ACCESS_WRITES;
	/* Gathers and scatters take their indexes from a vector. */
	if (vector.map == 2 && ((vector.opcode & 0xfc) == 0x90 || (vector.opcode & 0xfc) == 0xa0))
		out->access.present = false;
	return true;
}
