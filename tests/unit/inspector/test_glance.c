/* A glance reads x86 backwards, so it is checked against Capstone reading real code forwards. */
#include <glib.h>
#include <link.h>

#include "bpf/shared/mem_wait/glance.h"
#include "mem_wait/decode/site_code.h"
#include "tests/unit/unit.h"

#define REGISTERS(...) (&(struct recipe_registers){ .value = { __VA_ARGS__ } })
#define RAX 10
#define RCX 11
#define RDI 14

static inline __u64 recipe_read(__u64 address, __u32 width)
{
	return address + width;
}

/* 0 if it finds no address. */
static uint64_t address_after(enum machine machine, const char *bytes, size_t size,
			      const struct recipe_registers *registers, int start)
{
	union glance_code code = { 0 };
	struct glanced_load load;
	struct access_shape shape;
	uint64_t address;

	memcpy(code.bytes + GLANCE_BYTES - size, bytes, size);
	if (!glance(machine, &code, &load))
		return 0;
	address = glance_address(&load, registers, &shape);
	assert_int_equal(shape.start, start);
	return address;
}

#define X86(bytes, registers, start) \
	address_after(MACHINE_X86_64, bytes, sizeof(bytes) - 1, registers, start)
#define ARM64(bytes, registers) address_after(MACHINE_ARM64, bytes, 4, registers, -4)

TEST(plain_loads_give_their_addresses)
{
	const struct recipe_registers *registers = REGISTERS([RAX] = 7, [RCX] = 3, [RDI] = 1000);

	/* mov (%rdi),%rax; movzbl -8(%rdi,%rcx,4),%eax; mov 256(%rdi),%eax */
	assert_int_equal(X86("\x48\x8b\x07", registers, -3), 1000);
	assert_int_equal(X86("\x0f\xb6\x44\x8f\xf8", registers, -5), 1004);
	assert_int_equal(X86("\x8b\x87\x00\x01\x00\x00", registers, -6), 1256);
	/* mov %rax,0x48(%rsp), whose last byte is no prefix of mov (%rdi),%eax */
	assert_int_equal(X86("\x48\x89\x44\x24\x48\x8b\x07", registers, -2), 1000);
	/* ldr x3,[x0,16]; ldr w3,[x0,x1,lsl 2] */
	assert_int_equal(ARM64("\x03\x08\x40\xf9", REGISTERS(1000)), 1016);
	assert_int_equal(ARM64("\x03\x78\x61\xb8", REGISTERS(1000, 5)), 1020);
}

TEST(what_has_no_known_address_gives_none)
{
	const struct recipe_registers *registers = REGISTERS([RAX] = 7, [RCX] = 3, [RDI] = 1000);

	/* mov (%rax),%eax; mov (%rdi,%rax,8),%rax; mov 8(%rsp),%rax; mov %fs:(%rdi),%rax; a store
	 */
	assert_int_equal(X86("\x8b\x00", registers, -2), 0);
	assert_int_equal(X86("\x48\x8b\x04\xc7", registers, -4), 0);
	assert_int_equal(X86("\x48\x8b\x44\x24\x08", registers, 0), 0);
	assert_int_equal(X86("\x64\x48\x8b\x07", registers, 0), 0);
	assert_int_equal(X86("\x48\x89\x07", registers, 0), 0);
}

struct score {
	int loads, found, wrong;
};

static void score_instruction(const struct site_instruction *truth, const uint8_t *end,
			      struct score *score)
{
	const struct site_access *access = &truth->access;
	struct glanced_load load;
	union glance_code code;

	memcpy(code.bytes, end - GLANCE_BYTES, GLANCE_BYTES);
	score->loads += truth->effect.kind == EFFECT_LOAD && access->present &&
			access->base != X86_STACK_POINTER &&
			access->base != X86_INSTRUCTION_POINTER;
	if (!glance(MACHINE_X86_64, &code, &load))
		return;
	score->found++;
	score->wrong += !access->present || load.size != truth->size || load.base != access->base ||
			load.index != access->index || load.displacement != access->displacement;
}

static int score_library(struct dl_phdr_info *library, size_t size G_GNUC_UNUSED, void *score)
{
	AUTO_DECODER decoder = { 0 };

	if (!strstr(library->dlpi_name, "libglib") && !strstr(library->dlpi_name, "libcapstone"))
		return 0;
	assert_int_equal(decoder_open(&decoder, MACHINE_X86_64), CS_ERR_OK);
	for (int i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		const uint8_t *text = (const uint8_t *)(library->dlpi_addr + segment->p_vaddr);
		const cs_insn *read;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		for (size_t at = 0; at < segment->p_filesz; at += read ? read->size : 1) {
			struct site_instruction truth = { 0 };

			read = decoder_read(&decoder, text + at, segment->p_filesz - at, at);
			if (!read || at < GLANCE_BYTES)
				continue;
			truth.size = read->size;
			site_describe_x86(decoder.capstone, read, &truth);
			score_instruction(&truth, text + at + read->size, score);
		}
	}
	return 0;
}

TEST(in_real_libraries_it_finds_most_loads_and_is_seldom_wrong)
{
	struct score score = { 0 };

#ifndef __x86_64__
	skip();
#endif
	dl_iterate_phdr(score_library, &score);
	print_message("%d loads, %d found, %d of those wrong\n", score.loads, score.found,
		      score.wrong);
	assert_true(score.loads > 5000);
	assert_true(score.found - score.wrong > score.loads * 0.95);
	assert_true(score.wrong < score.found * 0.01);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_loads_give_their_addresses),
		cmocka_unit_test(what_has_no_known_address_gives_none),
		cmocka_unit_test(in_real_libraries_it_finds_most_loads_and_is_seldom_wrong),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
