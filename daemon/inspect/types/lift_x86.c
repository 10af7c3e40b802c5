#include <glib.h>
#include <string.h>

#include "inspect/types/op.h"

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	GENERAL_COUNT = 16
};

#define EXTENDED(n)                                                             \
	{                                                                       \
		X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B \
	}

static const x86_reg spellings[GENERAL_COUNT][5] = {
	{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
	{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
	{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
	{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
	{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
	{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
	{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
	{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	EXTENDED(8),
	EXTENDED(9),
	EXTENDED(10),
	EXTENDED(11),
	EXTENDED(12),
	EXTENDED(13),
	EXTENDED(14),
	EXTENDED(15),
};

static int number_of(x86_reg reg)
{
	if (reg == X86_REG_INVALID || reg == X86_REG_RIZ)
		return NO_REGISTER;
	for (int number = 0; number < GENERAL_COUNT; number++)
		for (size_t width = 0; width < G_N_ELEMENTS(spellings[0]); width++)
			if (spellings[number][width] == reg)
				return number;
	return ANY_REGISTER;
}

static int register_in(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG ? number_of(operand->reg) : ANY_REGISTER;
}

static bool is_high_byte(const cs_x86_op *operand)
{
	int number = register_in(operand);

	return number >= 0 && spellings[number][4] == operand->reg;
}

static struct sum address_in(const cs_x86_op *operand, const struct op *op)
{
	const x86_op_mem *memory = &operand->mem;
	struct sum sum = sum_of(number_of(memory->base), number_of(memory->index), memory->scale,
				memory->disp);

	if (memory->base == X86_REG_RIP) {
		sum.base = NO_REGISTER;
		sum.offset = (int64_t)(op->address + op->length + memory->disp);
		sum.absolute = true;
	}
	return sum;
}

static bool only_reads_first_operand(const cs_insn *instruction)
{
	switch (instruction->id) {
	case X86_INS_CMP:
	case X86_INS_TEST:
	case X86_INS_BT:
	case X86_INS_PUSH:
	case X86_INS_CALL:
	case X86_INS_JMP:
		return true;
	default:
		return false;
	}
}

/* Capstone's own list of written registers has gaps, so it is only the start. */
static uint32_t written_registers(csh decoder, const cs_insn *instruction)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	uint8_t read_count, written_count;
	cs_regs read, written;
	uint32_t all = 0;

	if (only_reads_first_operand(instruction))
		return 0;
	if (cs_regs_access(decoder, instruction, read, &read_count, written, &written_count))
		return UINT32_MAX;
	for (int i = 0; i < written_count; i++)
		all |= register_bit(number_of(written[i]));
	if (x86->op_count)
		all |= register_bit(register_in(&x86->operands[0]));

	switch (instruction->id) {
	case X86_INS_XCHG:
	case X86_INS_XADD:
	case X86_INS_MULX:
		return all | register_bit(register_in(&x86->operands[1]));
	case X86_INS_CMPXCHG:
		return all | 1 << RAX;
	case X86_INS_SYSCALL:
		return all | 1 << RAX | 1 << RCX | 1 << R11;
	case X86_INS_LEAVE:
		return all | 1 << RBP | 1 << RSP;
	default:
		return all;
	}
}

static bool is_string_instruction(const cs_x86 *x86)
{
	uint8_t code = x86->opcode[0];

	return (code >= 0xa4 && code <= 0xa7) || (code >= 0xaa && code <= 0xaf);
}

static void lift_memory(const cs_insn *instruction, struct op *op)
{
	const cs_x86 *x86 = &instruction->detail->x86;

	for (int i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];

		if (operand->type != X86_OP_MEM)
			continue;
		op->sum = address_in(operand, op);
		op->size = strstr(instruction->mnemonic, "prefetch") ? 1 : operand->size;
		/* Capstone gives these scalar comparisons the size of a whole vector. */
		if (strstr(instruction->mnemonic, "comis"))
			op->size = g_str_has_suffix(instruction->mnemonic, "d") ? 8 : 4;
		op->writes |= i == 0 && !only_reads_first_operand(instruction);
		if (operand->mem.segment == X86_REG_FS || operand->mem.segment == X86_REG_GS)
			op->memory = MEMORY_THREAD;
		else if (is_string_instruction(x86) || op->sum.index == ANY_REGISTER)
			op->memory = MEMORY_SPREAD;
		else
			op->memory = MEMORY_AT_SUM;
	}
	if (is_string_instruction(x86))
		op->clobbers |= 1 << RSI | 1 << RDI | 1 << RCX;
}

static void lift_control(csh decoder, const cs_insn *instruction, struct op *op)
{
	const cs_x86_op *first = &instruction->detail->x86.operands[0];
	unsigned int id = instruction->id;

	if (id == X86_INS_CALL)
		op->control = CONTROL_CALL;
	else if (id == X86_INS_JMP)
		op->control = CONTROL_JUMP;
	else if (cs_insn_group(decoder, instruction, CS_GRP_JUMP) ||
		 cs_insn_group(decoder, instruction, CS_GRP_BRANCH_RELATIVE))
		op->control = CONTROL_BRANCH;
	else if (id == X86_INS_RET || id == X86_INS_UD2 || id == X86_INS_INT3)
		op->control = CONTROL_STOP;
	else
		return;

	if (op->control != CONTROL_STOP && first->type == X86_OP_IMM)
		op->target = first->imm;
	if (op->control != CONTROL_STOP && first->type == X86_OP_REG)
		op->sum.base = register_in(first);
	if ((id == X86_INS_CALL || id == X86_INS_RET) && op->memory == MEMORY_NONE)
		op->memory = MEMORY_STACK;
}

static void lift_push_or_pop(const cs_insn *instruction, struct op *op)
{
	bool push = instruction->id == X86_INS_PUSH;

	/* Only one address fits in an op, so the stack pointer is left to be found again. */
	if (op->memory != MEMORY_NONE) {
		op->clobbers |= 1 << RSP;
		return;
	}
	op_compute(op, push ? OP_STORE : OP_LOAD, sum_of(RSP, NO_REGISTER, 0, push ? -8 : 0));
	op->memory = MEMORY_AT_SUM;
	op->data[0] = register_in(&instruction->detail->x86.operands[0]);
	op->size = 8;
	op->step = push ? -8 : 8;
	op->writes = push;
	op->clobbers &= ~(1U << RSP);
}

static void lift_transfer(csh decoder, const cs_insn *instruction, struct op *op)
{
	const cs_x86_op *operands = instruction->detail->x86.operands;
	bool moves = strstr(instruction->mnemonic, "mov") != NULL;

	if (op->writes) {
		op->kind = moves ? OP_STORE : OP_OTHER;
		op->data[0] =
			instruction->id == X86_INS_MOV ? register_in(&operands[1]) : ANY_REGISTER;
		return;
	}
	op->data[0] = register_in(&operands[0]);
	if (cs_insn_group(decoder, instruction, X86_GRP_CMOV))
		op->kind = OP_LOAD_SELECT;
	else if (moves)
		op->kind = OP_LOAD;
	else if (instruction->id == X86_INS_ADD)
		op->kind = OP_LOAD_ADD;
	else if (instruction->id == X86_INS_IMUL && instruction->detail->x86.op_count == 3)
		op->factor = (int32_t)operands[2].imm;
	if (op->factor)
		op->kind = OP_LOAD;
}

static void lift_with_constant(unsigned int id, int to, int64_t constant, struct op *op)
{
	int64_t extended = op->narrow ? (int32_t)constant : constant;

	if (id == X86_INS_MOV || id == X86_INS_MOVABS)
		op_compute(op, OP_SUM, sum_of(NO_REGISTER, NO_REGISTER, 0, constant));
	else if (id == X86_INS_ADD || id == X86_INS_SUB)
		op_compute(op, OP_SUM,
			   sum_of(to, NO_REGISTER, 0, id == X86_INS_ADD ? extended : -extended));
	else if ((id == X86_INS_SHL || id == X86_INS_SAL) && constant >= 0 && constant < 32)
		op_compute(op, OP_SUM, sum_of(NO_REGISTER, to, 1LL << constant, 0));
	else if (id == X86_INS_AND)
		op_compute(op, OP_SUM, sum_masked(extended));
}

static void lift_arithmetic(csh decoder, const cs_insn *instruction, struct op *op)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	int to = register_in(&x86->operands[0]);
	int from = x86->op_count > 1 ? register_in(&x86->operands[1]) : ANY_REGISTER;
	unsigned int id = instruction->id;

	if (!x86->op_count || to < 0 || x86->operands[0].size < 4)
		return;
	op->data[0] = to;
	op->narrow = x86->operands[0].size == 4 || id == X86_INS_MOVSXD;
	if (id == X86_INS_LEA)
		op_compute(op, OP_SUM, address_in(&x86->operands[1], op));
	else if (x86->op_count == 2 && x86->operands[1].type == X86_OP_IMM)
		lift_with_constant(id, to, x86->operands[1].imm, op);
	else if (id == X86_INS_MOV || id == X86_INS_MOVSXD)
		op_compute(op, OP_SUM, sum_of(from, NO_REGISTER, 0, 0));
	else if (id == X86_INS_ADD || id == X86_INS_SUB)
		op_compute(op, OP_SUM, sum_of(to, from, id == X86_INS_ADD ? 1 : -1, 0));
	else if (id == X86_INS_INC || id == X86_INS_DEC)
		op_compute(op, OP_SUM, sum_of(to, NO_REGISTER, 0, id == X86_INS_INC ? 1 : -1));
	else if (id == X86_INS_NEG)
		op_compute(op, OP_SUM, sum_of(NO_REGISTER, to, -1, 0));
	else if (id == X86_INS_XOR && from == to)
		op_compute(op, OP_SUM, sum_of(NO_REGISTER, NO_REGISTER, 0, 0));
	else if (id == X86_INS_IMUL && x86->op_count == 3)
		op_compute(op, OP_SUM, sum_of(NO_REGISTER, from, x86->operands[2].imm, 0));
	else if (id == X86_INS_IMUL && x86->op_count == 2)
		op_compute(op, OP_PRODUCT, sum_of(NO_REGISTER, to, 1, 0));
	else if (cs_insn_group(decoder, instruction, X86_GRP_CMOV))
		op_compute(op, OP_SELECT, sum_of(to, from, 1, 0));
	op->data[1] = from;
}

static void lift_bits(const cs_insn *instruction, struct op *op)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	const cs_x86_op *subject = &x86->operands[0];
	int of = subject->type == X86_OP_MEM ? NO_REGISTER : register_in(subject);
	int shift = is_high_byte(subject) ? 8 : 0;
	uint64_t width = low_bits(subject->size * 8) << shift;
	uint64_t mask;

	if (instruction->id == X86_INS_AND && x86->operands[1].type == X86_OP_MEM)
		op_mark_bits(op, BITS_AND_LOADED, of, 0);
	if (x86->op_count != 2 || x86->operands[1].type != X86_OP_IMM)
		return;
	mask = (uint64_t)x86->operands[1].imm << shift & width;
	if (instruction->id == X86_INS_AND)
		op_mark_bits(op, BITS_AND, of, subject->size < 4 ? mask | ~width : mask);
	else if (instruction->id == X86_INS_TEST)
		op_mark_bits(op, BITS_READ, of, mask);
	else if (instruction->id == X86_INS_OR || instruction->id == X86_INS_XOR)
		op_mark_bits(op, BITS_CHANGE, of, mask);
	else if ((instruction->id == X86_INS_SHR || instruction->id == X86_INS_SAR) && !shift)
		op_mark_bits(op, BITS_SHIFT_RIGHT, of, mask);
}

static void lift(csh decoder, const cs_insn *instruction, struct op *op)
{
	unsigned int id = instruction->id;

	if (id == X86_INS_NOP) {
		op->kind = OP_NOTHING;
		return;
	}
	if (id == X86_INS_CDQE) {
		op_compute(op, OP_SUM, sum_of(RAX, NO_REGISTER, 0, 0));
		op->data[0] = RAX;
		op->narrow = true;
		return;
	}
	op->clobbers = written_registers(decoder, instruction);
	if (id != X86_INS_LEA)
		lift_memory(instruction, op);
	lift_control(decoder, instruction, op);
	lift_bits(instruction, op);
	if (id == X86_INS_PUSH || id == X86_INS_POP)
		lift_push_or_pop(instruction, op);
	else if (id == X86_INS_LEAVE)
		op->memory = MEMORY_STACK;
	else if (op->control == CONTROL_NEXT && op->memory == MEMORY_AT_SUM)
		lift_transfer(decoder, instruction, op);
	else if (op->control == CONTROL_NEXT && op->memory == MEMORY_NONE)
		lift_arithmetic(decoder, instruction, op);
}

const struct lifter lifter_x86_64 = {
	.arch = CS_ARCH_X86,
	.mode = CS_MODE_64,
	.stack_pointer = RSP,
	.frame_pointer = RBP,
	.register_count = GENERAL_COUNT,
	.entry_depth = 8,
	.arguments = { RDI, RSI, RDX, RCX, R8, R9 },
	.call_clobbers = 1 << RAX | 1 << RDX | 1 << RCX | 1 << RSI | 1 << RDI | 1 << R8 | 1 << R9 |
			 1 << R10 | 1 << R11,
	.lift = lift,
};
