#include <glib.h>
#include <string.h>

#include "inspect/types/op.h"

static bool is_high_byte(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG &&
	       (operand->reg == X86_REG_AH || operand->reg == X86_REG_BH ||
		operand->reg == X86_REG_CH || operand->reg == X86_REG_DH);
}

static struct sum address_in(const cs_x86_op *operand, const struct op *op)
{
	const x86_op_mem *memory = &operand->mem;
	struct sum sum = sum_of(x86_register(memory->base), x86_register(memory->index),
				memory->scale, memory->disp);

	if (memory->base == X86_REG_RIP) {
		sum.base = NO_REGISTER;
		sum.offset = (int64_t)(op->address + op->length + memory->disp);
		sum.absolute = true;
	}
	return sum;
}

static bool only_reads_first_operand(unsigned int id)
{
	return id == X86_INS_CMP || id == X86_INS_TEST || id == X86_INS_BT || id == X86_INS_PUSH ||
	       id == X86_INS_CALL || id == X86_INS_JMP;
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
		op->writes |= i == 0 && !only_reads_first_operand(instruction->id);
		if (operand->mem.segment == X86_REG_FS || operand->mem.segment == X86_REG_GS)
			op->memory = MEMORY_THREAD;
		else if (x86_is_string_instruction(instruction) || op->sum.index == ANY_REGISTER)
			op->memory = MEMORY_SPREAD;
		else
			op->memory = MEMORY_AT_SUM;
	}
	if (x86_is_string_instruction(instruction))
		op->clobbers |= 1 << X86_RSI | 1 << X86_RDI | 1 << X86_RCX;
}

static void lift_control(csh capstone, const cs_insn *instruction, struct op *op)
{
	const cs_x86_op *first = &instruction->detail->x86.operands[0];
	unsigned int id = instruction->id;

	if (id == X86_INS_CALL)
		op->control = CONTROL_CALL;
	else if (id == X86_INS_JMP)
		op->control = CONTROL_JUMP;
	else if (cs_insn_group(capstone, instruction, CS_GRP_JUMP) ||
		 cs_insn_group(capstone, instruction, CS_GRP_BRANCH_RELATIVE))
		op->control = CONTROL_BRANCH;
	else if (id == X86_INS_RET || id == X86_INS_UD2 || id == X86_INS_INT3)
		op->control = CONTROL_STOP;
	else
		return;

	if (op->control != CONTROL_STOP && first->type == X86_OP_IMM)
		op->target = first->imm;
	if (op->control != CONTROL_STOP && first->type == X86_OP_REG)
		op->sum.base = x86_operand_register(first);
	if ((id == X86_INS_CALL || id == X86_INS_RET) && op->memory == MEMORY_NONE)
		op->memory = MEMORY_STACK;
}

static void lift_push_or_pop(const cs_insn *instruction, struct op *op)
{
	bool push = instruction->id == X86_INS_PUSH;

	/* Only one address fits in an op, so the stack pointer is left to be found again. */
	if (op->memory != MEMORY_NONE) {
		op->clobbers |= 1 << X86_RSP;
		return;
	}
	op_compute(op, push ? OP_STORE : OP_LOAD, sum_of(X86_RSP, NO_REGISTER, 0, push ? -8 : 0));
	op->memory = MEMORY_AT_SUM;
	op->data[0] = x86_operand_register(&instruction->detail->x86.operands[0]);
	op->size = 8;
	op->step = push ? -8 : 8;
	op->writes = push;
	op->clobbers &= ~(1U << X86_RSP);
}

static void lift_transfer(csh capstone, const cs_insn *instruction, struct op *op)
{
	const cs_x86_op *operands = instruction->detail->x86.operands;
	bool moves = strstr(instruction->mnemonic, "mov") != NULL;

	if (op->writes) {
		op->kind = moves ? OP_STORE : OP_OTHER;
		op->data[0] = instruction->id == X86_INS_MOV ? x86_operand_register(&operands[1])
							     : ANY_REGISTER;
		return;
	}
	op->data[0] = x86_operand_register(&operands[0]);
	if (cs_insn_group(capstone, instruction, X86_GRP_CMOV))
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

static void lift_arithmetic(csh capstone, const cs_insn *instruction, struct op *op)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	int to = x86_operand_register(&x86->operands[0]);
	int from = x86->op_count > 1 ? x86_operand_register(&x86->operands[1]) : ANY_REGISTER;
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
	else if (cs_insn_group(capstone, instruction, X86_GRP_CMOV))
		op_compute(op, OP_SELECT, sum_of(to, from, 1, 0));
	op->data[1] = from;
}

static void lift_bits(const cs_insn *instruction, struct op *op)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	const cs_x86_op *subject = &x86->operands[0];
	int of = subject->type == X86_OP_MEM ? NO_REGISTER : x86_operand_register(subject);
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

static void lift(csh capstone, const cs_insn *instruction, struct op *op)
{
	unsigned int id = instruction->id;

	if (id == X86_INS_NOP) {
		op->kind = OP_NOTHING;
		return;
	}
	if (id == X86_INS_CDQE) {
		op_compute(op, OP_SUM, sum_of(X86_RAX, NO_REGISTER, 0, 0));
		op->data[0] = X86_RAX;
		op->narrow = true;
		return;
	}
	/* The stack pointer is back where it was once a call returns. */
	op->clobbers = id == X86_INS_CALL ? 0 : x86_written_registers(capstone, instruction);
	if (id != X86_INS_LEA)
		lift_memory(instruction, op);
	lift_control(capstone, instruction, op);
	lift_bits(instruction, op);
	if (id == X86_INS_PUSH || id == X86_INS_POP)
		lift_push_or_pop(instruction, op);
	else if (id == X86_INS_LEAVE)
		op->memory = MEMORY_STACK;
	else if (op->control == CONTROL_NEXT && op->memory == MEMORY_AT_SUM)
		lift_transfer(capstone, instruction, op);
	else if (op->control == CONTROL_NEXT && op->memory == MEMORY_NONE)
		lift_arithmetic(capstone, instruction, op);
}

const struct lifter lifter_x86_64 = {
	.stack_pointer = X86_RSP,
	.frame_pointer = X86_RBP,
	.register_count = X86_REGISTER_COUNT,
	.entry_depth = 8,
	.arguments = { X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9 },
	.call_clobbers = 1 << X86_RAX | 1 << X86_RDX | 1 << X86_RCX | 1 << X86_RSI | 1 << X86_RDI |
			 1 << X86_R8 | 1 << X86_R9 | 1 << X86_R10 | 1 << X86_R11,
	.lift = lift,
};
