#include <glib.h>
#include <string.h>

#include "inspect/types/op.h"

/* The bytes that a register operand holds. */
static int width_of(csh capstone, const cs_arm64_op *operand)
{
	static const uint8_t by_letter[128] = {
		['h'] = 2, ['w'] = 4, ['s'] = 4, ['x'] = 8, ['d'] = 8, ['q'] = 16
	};
	const char *name =
		operand->type == ARM64_OP_REG ? cs_reg_name(capstone, operand->reg) : NULL;

	if (operand->reg == ARM64_REG_X29 || operand->reg == ARM64_REG_X30 ||
	    operand->reg == ARM64_REG_SP)
		return 8;
	/* A vector's lanes vary; its first byte is touched whatever they are. */
	return name ? MAX(by_letter[name[0] & 127], 1) : 1;
}

/* What an operand's shift multiplies it by; 0 if it is not a shift to the left. */
static int64_t scale_of(const cs_arm64_op *operand)
{
	if (operand->shift.type == ARM64_SFT_INVALID)
		return 1;
	if (operand->shift.type != ARM64_SFT_LSL || operand->shift.value > 48)
		return 0;
	return 1LL << operand->shift.value;
}

static int64_t constant_in(const cs_arm64_op *operand)
{
	return (int64_t)((uint64_t)operand->imm * scale_of(operand));
}

static int transfer_size(csh capstone, const cs_insn *instruction, int first, int count)
{
	const char *name = instruction->mnemonic;
	int width = width_of(capstone, &instruction->detail->arm64.operands[first]);

	if (g_str_has_suffix(name, "sw"))
		width = 4;
	else if (g_str_has_suffix(name, "b"))
		width = 1;
	else if (g_str_has_suffix(name, "h"))
		width = 2;
	return width * count;
}

static void lift_transfer(csh capstone, const cs_insn *instruction, int at, struct op *op)
{
	const cs_arm64 *arm = &instruction->detail->arm64;
	const cs_arm64_op *memory = &arm->operands[at];
	const char *name = instruction->mnemonic;
	/* An exclusive store starts with the register that gets its status. */
	int first = g_str_has_prefix(name, "stx") || g_str_has_prefix(name, "stlx");

	op->memory = MEMORY_AT_SUM;
	op->writes = g_str_has_prefix(name, "st");
	op->size = transfer_size(capstone, instruction, first, at - first);
	op_compute(op, op->writes ? OP_STORE : OP_LOAD,
		   sum_of(arm64_register(memory->mem.base), arm64_register(memory->mem.index),
			  scale_of(memory), memory->mem.disp));
	op->clobbers = first ? register_bit(arm64_operand_register(&arm->operands[0])) : 0;
	for (int i = first; i < at && i - first < 2; i++) {
		op->data[i - first] = arm64_operand_register(&arm->operands[i]);
		if (!op->writes)
			op->clobbers |= register_bit(op->data[i - first]);
	}
	op->pair = at - first == 2;

	if (at + 1 < arm->op_count && memory[1].type == ARM64_OP_IMM)
		op->step = (int32_t)memory[1].imm;
	else if (at + 1 < arm->op_count)
		op->clobbers |= register_bit(op->sum.base);
	else if (arm->writeback)
		op->step = memory->mem.disp;
}

static bool lift_control(const cs_insn *instruction, struct op *op)
{
	const cs_arm64 *arm = &instruction->detail->arm64;
	const cs_arm64_op *last = &arm->operands[MAX(arm->op_count, 1) - 1];

	switch (instruction->id) {
	case ARM64_INS_BL:
	case ARM64_INS_BLR:
		op->control = CONTROL_CALL;
		break;
	case ARM64_INS_B:
	case ARM64_INS_BR:
		op->control = strchr(instruction->mnemonic, '.') ? CONTROL_BRANCH : CONTROL_JUMP;
		break;
	case ARM64_INS_TBZ:
	case ARM64_INS_TBNZ:
		op_mark_bits(op, BITS_READ, arm64_operand_register(&arm->operands[0]),
			     1ULL << (arm->operands[1].imm & 63));
		/* fall through */
	case ARM64_INS_CBZ:
	case ARM64_INS_CBNZ:
		op->control = CONTROL_BRANCH;
		break;
	case ARM64_INS_RET:
	case ARM64_INS_BRK:
		op->control = CONTROL_STOP;
		return true;
	default:
		return false;
	}
	if (last->type == ARM64_OP_IMM)
		op->target = last->imm;
	else
		op->sum.base = arm64_operand_register(last);
	return true;
}

static void lift_add(const cs_arm64_op *operands, int sign, struct op *op)
{
	int base = arm64_operand_register(&operands[1]);
	int64_t scale = scale_of(&operands[2]);

	if (operands[2].type == ARM64_OP_IMM)
		op_compute(op, OP_SUM,
			   sum_of(base, NO_REGISTER, 0, sign * constant_in(&operands[2])));
	else if (scale)
		op_compute(op, OP_SUM,
			   sum_of(base, arm64_operand_register(&operands[2]), sign * scale, 0));
	else
		op_compute(op, OP_SUM, sum_of(base, ANY_REGISTER, 1, 0));
}

static void lift_move(const cs_insn *instruction, struct op *op)
{
	const cs_arm64_op *from = &instruction->detail->arm64.operands[1];
	int64_t constant = constant_in(from);

	if (from->type != ARM64_OP_IMM) {
		op_compute(op, OP_SUM, sum_of(arm64_operand_register(from), NO_REGISTER, 0, 0));
		return;
	}
	if (!strcmp(instruction->mnemonic, "movn"))
		constant = ~constant;
	op_compute(op, OP_SUM, sum_of(NO_REGISTER, NO_REGISTER, 0, constant));
	op->sum.absolute = g_str_has_prefix(instruction->mnemonic, "adr");
}

#define IS(name, ...) g_strv_contains((const char *const[]){ __VA_ARGS__, NULL }, (name))

/* Capstone's ids do not tell an alias from the instruction behind it; its mnemonics do. */
static void lift_arithmetic(const cs_insn *instruction, struct op *op)
{
	const cs_arm64 *arm = &instruction->detail->arm64;
	const cs_arm64_op *operands = arm->operands;
	const char *name = instruction->mnemonic;
	int from = arm64_operand_register(&operands[1]);
	bool constant = arm->op_count > 2 && operands[2].type == ARM64_OP_IMM;
	int64_t shifted = constant && operands[2].imm < 32 ? 1LL << (operands[2].imm & 31) : 0;

	if (IS(name, "mov", "movz", "movn", "adr", "adrp", "sxtw", "uxtw")) {
		lift_move(instruction, op);
	} else if (IS(name, "add", "adds", "sub", "subs")) {
		lift_add(operands, name[0] == 'a' ? 1 : -1, op);
	} else if (IS(name, "neg") && scale_of(&operands[1])) {
		op_compute(op, OP_SUM, sum_of(NO_REGISTER, from, -scale_of(&operands[1]), 0));
	} else if (IS(name, "lsl", "sbfiz", "ubfiz") && shifted) {
		bool whole = arm->op_count == 3 || operands[3].imm == 32;

		op_compute(op, OP_SUM,
			   sum_of(NO_REGISTER, whole ? from : ANY_REGISTER, shifted, 0));
	} else if (IS(name, "and", "ands") && constant) {
		op_compute(op, OP_SUM, sum_masked(operands[2].imm));
	} else if (IS(name, "orr") && constant && from == NO_REGISTER) {
		op_compute(op, OP_SUM, sum_of(NO_REGISTER, NO_REGISTER, 0, operands[2].imm));
	} else if (IS(name, "movk")) {
		op_compute(op, OP_PATCH,
			   sum_of(op->data[0], NO_REGISTER, scale_of(&operands[1]),
				  constant_in(&operands[1])));
	} else if (IS(name, "mul", "smull", "umull", "madd", "smaddl", "umaddl")) {
		int addend =
			arm->op_count == 4 ? arm64_operand_register(&operands[3]) : NO_REGISTER;

		op_compute(op, OP_PRODUCT, sum_of(addend, from, 1, 0));
		op->data[1] = arm64_operand_register(&operands[2]);
	} else if (IS(name, "csel")) {
		op_compute(op, OP_SELECT, sum_of(from, arm64_operand_register(&operands[2]), 1, 0));
	}
}

static void lift_bits(const cs_insn *instruction, struct op *op)
{
	const cs_arm64 *arm = &instruction->detail->arm64;
	const cs_arm64_op *operands = arm->operands;
	const char *name = instruction->mnemonic;
	int first = arm64_operand_register(&operands[0]),
	    second = arm64_operand_register(&operands[1]);
	uint64_t last = operands[arm->op_count - 1].imm;
	uint64_t span = low_bits(last) << (operands[2].imm & 63);

	if (operands[arm->op_count - 1].type != ARM64_OP_IMM)
		return;
	if (IS(name, "and", "ands"))
		op_mark_bits(op, BITS_AND, second, last);
	else if (IS(name, "tst"))
		op_mark_bits(op, BITS_READ, first, last);
	else if (IS(name, "orr", "eor"))
		op_mark_bits(op, BITS_CHANGE, second, last);
	else if (IS(name, "lsr", "asr"))
		op_mark_bits(op, BITS_SHIFT_RIGHT, second, last);
	else if (IS(name, "ubfx", "sbfx"))
		op_mark_bits(op, BITS_READ, second, span);
	else if (IS(name, "bfi"))
		op_mark_bits(op, BITS_CHANGE, first, span);
	else if (IS(name, "bfxil"))
		op_mark_bits(op, BITS_CHANGE, first, low_bits(last));
}

static void lift(csh capstone, const cs_insn *instruction, struct op *op)
{
	const cs_arm64 *arm = &instruction->detail->arm64;
	const char *name = instruction->mnemonic;

	if (IS(name, "nop"))
		op->kind = OP_NOTHING;
	if (IS(name, "svc"))
		op->clobbers = register_bit(0);
	if (lift_control(instruction, op) || !arm->op_count)
		return;
	for (int i = 0; i < arm->op_count; i++) {
		if (arm->operands[i].type == ARM64_OP_MEM) {
			lift_transfer(capstone, instruction, i, op);
			return;
		}
	}
	lift_bits(instruction, op);
	if (IS(name, "cmp", "cmn", "tst", "ccmp", "ccmn") ||
	    arm64_operand_register(&arm->operands[0]) < 0)
		return;
	op->data[0] = arm64_operand_register(&arm->operands[0]);
	op->clobbers = register_bit(op->data[0]);
	op->narrow = width_of(capstone, &arm->operands[0]) == 4 || g_str_has_suffix(name, "xtw");
	lift_arithmetic(instruction, op);
}

const struct lifter lifter_arm64 = {
	.stack_pointer = ARM64_STACK_POINTER,
	.frame_pointer = ARM64_FRAME_POINTER,
	.register_count = REGISTER_COUNT,
	.fixed_length = 4,
	.arguments = { 0, 1, 2, 3, 4, 5 },
	.call_clobbers = ((1U << 19) - 1) | 1U << ARM64_LINK,
	.lift = lift,
};
