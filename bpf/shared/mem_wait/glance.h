/*
 * Finds an address with no recipe, at a glance, if the few bytes before a sample are a plain load.
 * Most instructions of a large program are sampled too seldom to be worth the inspector's time,
 * and together they may hold most of its waits. Compiles for BPF and for the host.
 */
#pragma once

#include <stdbool.h>

#include "bpf/shared/machine.h"
#include "bpf/shared/mem_wait/recipe_follow.h"

#define GLANCE_BYTES 16

/* The bytes that end at the sampled address. */
union glance_code {
	__u8 bytes[GLANCE_BYTES];
	__u32 words[GLANCE_BYTES / 4];
};

/* result = the `width` bytes at base + (index << shift) + displacement */
struct glanced_load {
	__s32 displacement;
	__u8 size, width, result, base, index, shift;
};

/* 1 is the last byte. */
static inline __u8 glance_byte(const union glance_code *code, __u32 back)
{
	return code->bytes[(GLANCE_BYTES - back) % GLANCE_BYTES];
}

/* Whether a ModRM byte this far back has a memory operand that takes `tail` more bytes. */
static inline bool glance_operand_takes(const union glance_code *code, __u32 back, __u32 tail)
{
	__u32 modrm = glance_byte(code, back), mode = modrm >> 6, has_sib = (modrm & 7) == 4;
	__u32 base = has_sib ? glance_byte(code, back - 1) & 7 : modrm & 7;

	return mode != 3 && (mode || base != 5) && tail == has_sib + mode * mode;
}

/* Whether the byte this far back could be the short displacement that ends a common instruction. */
static inline bool glance_may_be_displacement(const union glance_code *code, __u32 back)
{
	__u32 modrm = back + 1 + ((glance_byte(code, back + 2) & 0xc7) == 0x44);
	__u8 opcode = glance_byte(code, modrm + 1);

	return glance_byte(code, modrm) >> 6 == 1 && opcode >= 0x88 && opcode <= 0x8d;
}

/*
 * x86 cannot be decoded backwards. This tries one place for the ModRM byte, `tail` bytes from the
 * end, and accepts only mov, movsx and movzx from memory.
 */
static inline bool glance_x86(const union glance_code *code, __u32 tail, struct glanced_load *load)
{
	__u8 modrm = glance_byte(code, tail + 1), opcode = glance_byte(code, tail + 2);
	bool extends = (opcode & 0xf6) == 0xb6 && glance_byte(code, tail + 3) == 0x0f;
	__u32 size = tail + 2 + extends;
	__u8 rex = glance_byte(code, size + 1), sib = glance_byte(code, tail), index;

	if (!(extends || opcode == 0x8b || opcode == 0x63) ||
	    !glance_operand_takes(code, tail + 1, tail))
		return false;
	if ((rex & 0xf0) != 0x40 || rex == 0x40 || glance_may_be_displacement(code, size + 1))
		rex = 0;
	size += rex != 0;
	/* With a prefix for its segment or size, it is not what it seems. */
	if ((opcode == 0x63 && !(rex & 8)) || (glance_byte(code, size + 1) & 0xfc) == 0x64)
		return false;
	if ((modrm & 7) != 4)
		sib = 4 << 3 | (modrm & 7);
	index = (sib >> 3 & 7) | (rex & 2) << 2;
	load->size = size;
	load->width = extends ? 1 + (opcode & 1) : opcode == 0x8b && rex & 8 ? 8 : 4;
	load->result = x86_encoded_register((modrm >> 3 & 7) | (rex & 4) << 1);
	load->base = x86_encoded_register((sib & 7) | (rex & 1) << 3);
	load->index = index == 4 ? RECIPE_NO_REGISTER : x86_encoded_register(index);
	load->shift = sib >> 6;
	load->displacement = modrm >> 6 == 2   ? (__s32)code->words[3]
			     : modrm >> 6 == 1 ? (__s8)glance_byte(code, 1)
					       : 0;
	return load->base != X86_STACK_POINTER;
}

/* ldr into a general register, with a plain offset or a 64-bit index. */
static inline bool glance_arm64(const union glance_code *code, struct glanced_load *load)
{
	__u32 word = code->words[3], scale = word >> 30;
	bool indexed = (word & 0x3fe0ec00) == 0x38606800;

	if (!indexed && (word & 0x3fc00000) != 0x39400000)
		return false;
	*load = (struct glanced_load){
		.displacement = indexed ? 0 : (word >> 10 & 0xfff) << scale,
		.size = 4,
		.width = 1 << scale,
		.result = word & 31,
		.base = word >> 5 & 31,
		.index = indexed ? word >> 16 & 31 : RECIPE_NO_REGISTER,
		.shift = indexed && word >> 12 & 1 ? scale : 0,
	};
	return load->base != 31 && load->index != 31;
}

/* The lengths that a memory operand can have after its ModRM byte, a hex digit each. */
#define GLANCE_TAILS 0x54210
#define GLANCE_TAIL_COUNT 5

/* False unless the code can be read as a load in exactly one way. */
static inline bool glance(enum machine machine, const union glance_code *code,
			  struct glanced_load *load)
{
	int found = 0;

	if (machine == MACHINE_ARM64)
		return glance_arm64(code, load);
	for (int i = 0; i < GLANCE_TAIL_COUNT; i++)
		found += glance_x86(code, GLANCE_TAILS >> 4 * i & 15, load);
	return found == 1 && load->base != X86_STACK_POINTER;
}

/* 0 if the load has overwritten its address, unless with a pointer that can stand for it. */
static inline __u64 glance_address(const struct glanced_load *load,
				   const struct recipe_registers *registers,
				   struct access_shape *shape)
{
	__u64 base = recipe_register(registers, load->base);

	*shape = (struct access_shape){ .start = -load->size, .width = load->width };
	if (load->result == load->base) {
		shape->traits = ACCESS_SUBSTITUTE;
		return load->width == sizeof(base) ? base : 0;
	}
	if (load->result == load->index)
		return 0;
	return base + (recipe_register(registers, load->index) << (load->shift & 3)) +
	       load->displacement;
}
