#include "inspect/code/disassemble.h"

#include <capstone.h>
#include <elf.h>

#define BYTES_A_LINE 8

struct decoder {
	csh handle;
	cs_insn *decoded;
	struct listing *listing;
	const uint8_t *code;
	size_t size;
	bool *starts; /* for each byte, whether an instruction is known to start there */
};

static bool starts_with_any(const char *word, const char *prefixes)
{
	while (*prefixes) {
		size_t length = strcspn(prefixes, " ");

		if (strncmp(word, prefixes, length) == 0)
			return true;
		prefixes += length + (prefixes[length] == ' ');
	}
	return false;
}

/* Capstone 4's own access flags are wrong for many vector moves, so go by name and position. */
static uint32_t x86_access(const char *name, bool is_last_operand)
{
	if (starts_with_any(name, "lea nop prefetch clflush clwb") && strcmp(name, "leave") != 0)
		return 0;
	if (starts_with_any(name, "xchg cmpxchg xadd"))
		return INSTRUCTION_LOADS | INSTRUCTION_STORES;
	if (!is_last_operand)
		return INSTRUCTION_LOADS;
	if (starts_with_any(name,
			    "mov vmov kmov vmaskmov vpmaskmov vpmov set stos pop fst fist fnst "
			    "fxsave xsave stmxcsr vstmxcsr extract vextract pextr vpextr "
			    "vscatter vpscatter vcompress vpcompress vcvtps2ph"))
		return INSTRUCTION_STORES;
	if (strcmp(name, "bt") == 0 ||
	    starts_with_any(name, "cmp test push call jmp mul imul div idiv f xrstor ldmx vldmx"))
		return INSTRUCTION_LOADS;
	return INSTRUCTION_LOADS | INSTRUCTION_STORES;
}

/* The first operand that is neither a register nor a constant, and whether another follows. */
static char *x86_memory_operand(const char *operands, bool *is_last)
{
	while (*operands) {
		const char *next = strstr(operands, ", ");
		const char *open = strchr(operands, '(');
		size_t length;

		if (open && next && open < next)
			next = strstr(open + strcspn(open, ")"), ", ");
		length = next ? (size_t)(next - operands) : strlen(operands);
		if (*operands == '*') {
			operands++;
			length--;
		}
		if (*operands == '%' ? memchr(operands, ':', length) != NULL : *operands != '$') {
			*is_last = !next;
			return g_strndup(operands, length);
		}
		operands += length + (next ? 2 : 0);
	}
	return NULL;
}

static char *describe_x86(const struct decoder *decoder, struct instruction *instruction)
{
	const cs_insn *decoded = decoder->decoded;
	const cs_x86 *x86 = &decoded->detail->x86;
	const char *name = cs_insn_name(decoder->handle, decoded->id) ?: "";
	bool is_last = false, has_memory = false;
	char *memory;

	if (starts_with_any(name, "loop"))
		instruction->flags |= INSTRUCTION_JUMPS;
	if (starts_with_any(name, "jmp ljmp ret iret sysret ud2 hlt int3"))
		instruction->flags |= INSTRUCTION_ENDS_FLOW;
	if (starts_with_any(name, "nop int3"))
		instruction->flags |= INSTRUCTION_PADS;
	if (instruction->flags & (INSTRUCTION_JUMPS | INSTRUCTION_CALLS) && x86->op_count == 1 &&
	    x86->operands[0].type == X86_OP_IMM) {
		instruction->flags |= INSTRUCTION_HAS_TARGET;
		instruction->target = x86->operands[0].imm - decoder->listing->address;
	}
	for (int i = 0; i < x86->op_count; i++)
		has_memory |= x86->operands[i].type == X86_OP_MEM;
	memory = has_memory ? x86_memory_operand(decoded->op_str, &is_last) : NULL;
	if (!memory)
		return NULL;
	instruction->flags |= x86_access(name, is_last);
	if (starts_with_any(name, "movs") && strstr(decoded->op_str, "), (%rdi)"))
		instruction->flags |= INSTRUCTION_STORES;
	return memory;
}

static char *describe_arm64(const struct decoder *decoder, struct instruction *instruction)
{
	const cs_insn *decoded = decoder->decoded;
	const cs_arm64 *arm = &decoded->detail->arm64;
	const char *name = decoded->mnemonic;
	const char *memory = strstr(decoded->op_str, ", [");
	bool is_literal = !memory && starts_with_any(name, "ldr prfm");

	if (decoded->id == ARM64_INS_BL || decoded->id == ARM64_INS_BLR)
		instruction->flags = INSTRUCTION_CALLS;
	if (strcmp(name, "b") == 0 || starts_with_any(name, "br ret eret hlt"))
		instruction->flags |= INSTRUCTION_ENDS_FLOW;
	if (decoded->id == ARM64_INS_NOP)
		instruction->flags |= INSTRUCTION_PADS;
	if ((instruction->flags & (INSTRUCTION_JUMPS | INSTRUCTION_CALLS) || is_literal ||
	     starts_with_any(name, "adr")) &&
	    arm->op_count && arm->operands[arm->op_count - 1].type == ARM64_OP_IMM) {
		instruction->flags |= INSTRUCTION_HAS_TARGET;
		instruction->target =
			arm->operands[arm->op_count - 1].imm - decoder->listing->address;
	}
	if (starts_with_any(name, "ld"))
		instruction->flags |= INSTRUCTION_LOADS;
	if (starts_with_any(name, "st"))
		instruction->flags |= INSTRUCTION_STORES;
	return memory ? g_strndup(memory + 2, strcspn(memory + 2, "]") + 1) : NULL;
}

static void mark_start(struct decoder *decoder, uint64_t at)
{
	if (at < decoder->size)
		decoder->starts[at] = true;
}

static void add_decoded(struct decoder *decoder)
{
	const cs_insn *decoded = decoder->decoded;
	struct instruction instruction = { .size = decoded->size };
	size_t operands = strlen(decoded->op_str);
	g_autofree char *memory = NULL, *text = NULL;

	if (cs_insn_group(decoder->handle, decoded, CS_GRP_CALL))
		instruction.flags = INSTRUCTION_CALLS;
	else if (cs_insn_group(decoder->handle, decoded, CS_GRP_JUMP))
		instruction.flags = INSTRUCTION_JUMPS;
	memory = decoder->listing->machine == MACHINE_X86_64
			 ? describe_x86(decoder, &instruction)
			 : describe_arm64(decoder, &instruction);
	if (instruction.flags & INSTRUCTION_HAS_TARGET) {
		const char *last = strrchr(decoded->op_str, ' ');

		operands = last ? last - decoded->op_str : 0;
	}
	text = g_strdup_printf("%s %.*s", decoded->mnemonic, (int)operands, decoded->op_str);
	instruction.text = g_strchomp(g_strdelimit(text, "\t", ' '));
	instruction.memory = memory;
	listing_add(decoder->listing, &instruction);
}

static void add_bytes(struct decoder *decoder, size_t at, size_t count)
{
	g_autoptr(GString) text = g_string_new(".byte ");

	for (size_t i = 0; i < count; i++)
		g_string_append_printf(text, "%s0x%02x", i ? "," : "", decoder->code[at + i]);
	listing_add(decoder->listing, &(struct instruction){ .size = count,
							     .flags = INSTRUCTION_UNDECODED,
							     .text = text->str });
}

/*
 * The length of a VEX or EVEX instruction, or 0 if this is none. Capstone 4 lacks many of
 * AVX-512's, and takes some for shorter than they are.
 */
static size_t x86_vector_length(const uint8_t *code, size_t left)
{
	size_t at = code[0] == 0xc5 ? 2 : code[0] == 0xc4 ? 3 : code[0] == 0x62 ? 4 : 0;
	unsigned int map, opcode, mod, base;

	if (!at || left < at + 2)
		return 0;
	map = code[0] == 0xc5 ? 1 : code[1] & 7;
	opcode = code[at++];
	if (map == 1 && opcode == 0x77) /* vzeroupper */
		return at;
	mod = code[at] >> 6;
	base = code[at++] & 7;
	if (mod != 3 && base == 4 && at++ < left)
		base = code[at - 1] & 7;
	at += mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0;
	at += map == 3 || (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
					(opcode >= 0xc4 && opcode <= 0xc6)));
	return at <= left ? at : 0;
}

/* Adds one instruction, or else the bytes up to where one is known to start. */
static void decode_next(struct decoder *decoder, size_t at)
{
	const uint8_t *code = decoder->code + at;
	size_t left = decoder->size - at;
	uint64_t address = decoder->listing->address + at;
	size_t length = decoder->listing->machine == MACHINE_X86_64 ? x86_vector_length(code, left)
								    : MIN(4, left);
	bool decoded = cs_disasm_iter(decoder->handle, &code, &left, &address, decoder->decoded) &&
		       (!length || length == decoder->decoded->size);
	size_t room = 1;

	if (decoded)
		length = decoder->decoded->size;
	while (room != length && at + room < decoder->size && !decoder->starts[at + room])
		room++;
	if (room == length && decoded) {
		add_decoded(decoder);
	} else if (room == length) {
		add_bytes(decoder, at, length);
	} else {
		for (size_t done = 0; done < room; done += BYTES_A_LINE)
			add_bytes(decoder, at + done, MIN(BYTES_A_LINE, room - done));
	}
}

static void decode_all(struct decoder *decoder)
{
	const struct listing *listing = decoder->listing;

	while (listing_size(listing) < decoder->size) {
		const struct instruction *last;

		decode_next(decoder, listing_size(listing));
		last = &listing->instructions[listing->count - 1];
		if (last->flags & INSTRUCTION_JUMPS && last->flags & INSTRUCTION_HAS_TARGET)
			mark_start(decoder, last->target);
	}
}

int listing_machine_of(unsigned int elf_machine)
{
	return elf_machine == EM_X86_64	   ? MACHINE_X86_64
	       : elf_machine == EM_AARCH64 ? MACHINE_ARM64
					   : -1;
}

int disassemble(struct listing *listing, const uint8_t *code, size_t size, const GArray *starts,
		struct error *error)
{
	struct decoder decoder = { .listing = listing, .code = code, .size = size };
	bool is_x86 = listing->machine == MACHINE_X86_64;
	cs_err failure;

	if (size > LISTING_MAX_BYTES)
		return error_set(error, EFBIG, "the function is larger than %d KiB",
				 LISTING_MAX_BYTES >> 10);
	failure = is_x86 ? cs_open(CS_ARCH_X86, CS_MODE_64, &decoder.handle)
			 : cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &decoder.handle);
	if (failure)
		return error_set(error, ENOTSUP, "cannot disassemble: %s", cs_strerror(failure));
	decoder.starts = g_new0(bool, size);
	cs_option(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (is_x86)
		cs_option(decoder.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	decoder.decoded = cs_malloc(decoder.handle);
	for (size_t i = 0; i < starts->len; i++)
		mark_start(&decoder, g_array_index(starts, uint64_t, i));
	decode_all(&decoder);
	g_free(decoder.starts);
	cs_free(decoder.decoded, 1);
	cs_close(&decoder.handle);
	return 0;
}
