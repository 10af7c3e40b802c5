/* Capstone, set up in one way for all that reads machine code. A decoder is for one thread. */
#pragma once

#include <capstone.h>
#include <stdbool.h>

#include "bpf/shared/machine.h"

struct decoder {
	enum machine machine;
	csh capstone;
	cs_insn *instruction; /* the last one read, with its details; NULL unless it is open */
};

/* The `enum machine` for an ELF e_machine, or -1. */
int machine_of_elf(unsigned int elf_machine);

/* Fails if Capstone was built without that machine. */
cs_err decoder_open(struct decoder *decoder, enum machine machine);
/* Does nothing to one that is all zeros, or that failed to open. */
void decoder_close(struct decoder *decoder);
#define AUTO_DECODER __attribute__((cleanup(decoder_close))) struct decoder
/* Decodes the instruction that `code` starts with. NULL if it is unknown or cut short. */
const cs_insn *decoder_read(struct decoder *decoder, const uint8_t *code, size_t size,
			    uint64_t address);

/* movs, cmps, stos, lods or scas. */
bool x86_is_string_instruction(const cs_insn *instruction);

/*
 * Capstone 4 lacks many AVX-512 instructions, and gives some too short a length. The VEX and EVEX
 * encodings are regular enough to be measured with no table of instructions.
 */
struct x86_vector {
	uint8_t prefix_size; /* 2 or 3 for VEX, 4 for EVEX; 0 if it is neither */
	uint8_t map; /* of opcodes: 1 for 0f, 2 for 0f 38, 3 for 0f 3a */
	uint8_t opcode;
	uint8_t length; /* 0 if it is neither, or is cut short */
};

/* `size` is at least 1. */
struct x86_vector x86_vector_read(const uint8_t *code, size_t size);
