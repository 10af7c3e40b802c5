/* What is added to Capstone: register numbers, corrections and the length of AVX-512. */
#include <elf.h>
#include <glib.h>

#include "inspect/machine/registers.h"
#include "tests/unit/unit.h"

#define CODE(bytes) (const uint8_t *)(bytes), sizeof(bytes) - 1

static uint32_t written_by(const uint8_t *code, size_t size)
{
	struct decoder decoder;
	uint32_t written;

	assert_int_equal(decoder_open(&decoder, MACHINE_X86_64), CS_ERR_OK);
	assert_non_null(decoder_read(&decoder, code, size, 0));
	written = x86_written_registers(decoder.capstone, decoder.instruction);
	decoder_close(&decoder);
	return written;
}

TEST(machines_and_registers_get_their_numbers)
{
	assert_int_equal(machine_of_elf(EM_X86_64), MACHINE_X86_64);
	assert_int_equal(machine_of_elf(EM_AARCH64), MACHINE_ARM64);
	assert_int_equal(machine_of_elf(EM_386), -1);
	assert_int_equal(x86_register(X86_REG_DH), 1);
	assert_int_equal(x86_register(X86_REG_R15D), 15);
	assert_int_equal(x86_register(X86_REG_INVALID), NO_REGISTER);
	assert_int_equal(x86_register(X86_REG_XMM0), ANY_REGISTER);
	assert_int_equal(arm64_register(ARM64_REG_W29), arm64_register(ARM64_REG_X29));
	assert_int_equal(arm64_register(ARM64_REG_XZR), NO_REGISTER);
}

TEST(written_registers_are_neither_missed_nor_invented)
{
	const uint32_t rax = 1 << X86_RAX, rcx = 1 << X86_RCX, rdx = 1 << X86_RDX;

	assert_int_equal(written_by(CODE("\x48\x0f\xb1\x0f")), rax); /* cmpxchg %rcx,(%rdi) */
	assert_int_equal(written_by(CODE("\x0f\x05")), rax | rcx | 1 << X86_R11); /* syscall */
	assert_int_equal(written_by(CODE("\x48\x91")), rax | rcx); /* xchg %rax,%rcx */
	assert_int_equal(written_by(CODE("\x48\x0f\xc1\x0f")), rcx); /* xadd %rcx,(%rdi) */
	assert_int_equal(written_by(CODE("\xc4\xe2\xf3\xf6\x07")), rax | rcx); /* mulx */
	assert_int_equal(written_by(CODE("\xc9")), 1 << X86_RBP | 1 << X86_RSP); /* leave */
	assert_int_equal(written_by(CODE("\xa8\x07")), 0); /* test $7,%al */
	assert_int_equal(written_by(CODE("\x48\x0f\xa3\xc1")), 0); /* bt %rax,%rcx */
	assert_int_equal(written_by(CODE("\x48\xf7\xf1")), rax | rdx); /* div %rcx */
	assert_int_equal(written_by(CODE("\x48\xf7\xe1")), rax | rdx); /* mul %rcx */
	assert_int_equal(written_by(CODE("\xf3\x48\x0f\xae\xd1")), rcx); /* wrfsbase: in doubt */
}

static void expect_whole(const uint8_t *code, size_t size)
{
	for (size_t part = 1; part <= size; part++) {
		g_autofree uint8_t *copy = g_memdup2(code, part);

		assert_int_equal(x86_vector_read(copy, part).length, part == size ? size : 0);
	}
}

TEST(vector_instructions_are_measured_unless_cut_short)
{
	expect_whole(CODE("\xc5\xf8\x77")); /* vzeroupper */
	expect_whole(CODE("\xc5\xfb\x93\xc0")); /* kmovd %k0,%eax */
	expect_whole(CODE("\xc4\xe2\x7d\x78\x04\x25\0\0\0\0")); /* vpbroadcastb 0,%ymm0 */
	expect_whole(CODE("\x62\xf3\x7d\x20\x3f\x47\x01\0")); /* vpcmpeqb 32(%rdi),%ymm16,%k0 */
	assert_int_equal(x86_vector_read(CODE("\x48\x8b\x07")).length, 0); /* mov (%rdi),%rax */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(machines_and_registers_get_their_numbers),
		cmocka_unit_test(written_registers_are_neither_missed_nor_invented),
		cmocka_unit_test(vector_instructions_are_measured_unless_cut_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
