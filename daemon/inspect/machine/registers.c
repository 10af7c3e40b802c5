#include "inspect/machine/registers.h"

#include <glib.h>

static const x86_reg x86_names[X86_REGISTER_COUNT][5] = {
	{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
	{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
	{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
	{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
	{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
	{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
	{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
	{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	{ X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
	{ X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
	{ X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
	{ X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
	{ X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
	{ X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
	{ X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
	{ X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
};

int x86_register(unsigned int name)
{
	if (name == X86_REG_INVALID || name == X86_REG_RIZ)
		return NO_REGISTER;
	for (int number = 0; number < X86_REGISTER_COUNT; number++)
		for (size_t width = 0; width < G_N_ELEMENTS(x86_names[0]); width++)
			if (x86_names[number][width] == name)
				return number;
	return ANY_REGISTER;
}

int arm64_register(unsigned int name)
{
	if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
		return (int)name - ARM64_REG_X0;
	if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
		return (int)name - ARM64_REG_W0;
	switch (name) {
	case ARM64_REG_X29:
		return ARM64_FRAME_POINTER;
	case ARM64_REG_X30:
		return ARM64_LINK;
	case ARM64_REG_SP:
		return ARM64_STACK_POINTER;
	case ARM64_REG_INVALID:
	case ARM64_REG_XZR:
	case ARM64_REG_WZR:
		return NO_REGISTER;
	default:
		return ANY_REGISTER;
	}
}

int x86_operand_register(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG ? x86_register(operand->reg) : ANY_REGISTER;
}

int arm64_operand_register(const cs_arm64_op *operand)
{
	return operand->type == ARM64_OP_REG ? arm64_register(operand->reg) : ANY_REGISTER;
}

static bool only_reads_lone_operand(unsigned int id)
{
	return id == X86_INS_MUL || id == X86_INS_IMUL || id == X86_INS_DIV || id == X86_INS_IDIV ||
	       id == X86_INS_PUSH || id == X86_INS_CALL || id == X86_INS_JMP;
}

uint32_t x86_written_registers(csh capstone, const cs_insn *instruction)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	unsigned int id = instruction->id;
	uint8_t read_count, written_count;
	cs_regs read, written;
	uint32_t all = 0;

	/* These only set flags, though Capstone 4 says that `test $7, %al` writes %al. */
	if (id == X86_INS_TEST || id == X86_INS_CMP || id == X86_INS_BT)
		return 0;
	if (cs_regs_access(capstone, instruction, read, &read_count, written, &written_count))
		return UINT32_MAX;
	for (int i = 0; i < written_count; i++)
		all |= register_bit(x86_register(written[i]));
	/* It leaves out what these two write implicitly. */
	if (id == X86_INS_CMPXCHG)
		all |= 1 << X86_RAX;
	if (id == X86_INS_SYSCALL)
		all |= 1 << X86_RAX | 1 << X86_RCX | 1 << X86_R11;
	/* It has other gaps too, so the first operand is written unless it is known not to be. */
	if (x86->op_count > 1 || (x86->op_count == 1 && !only_reads_lone_operand(id)))
		all |= register_bit(x86_operand_register(&x86->operands[0]));
	return all;
}
