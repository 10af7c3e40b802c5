#include "inspect/code/disassemble.h"

#include <string.h>

#include "common/containers.h"
#include "inspect/machine/decoder.h"
#include "ipc/offset_list.h"

#define BYTES_A_LINE 8

struct disassembly {
	struct decoder decoder;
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

static char *describe_x86(const struct disassembly *work, struct instruction *instruction)
{
	const cs_insn *decoded = work->decoder.instruction;
	const cs_x86 *x86 = &decoded->detail->x86;
	const char *name = cs_insn_name(work->decoder.capstone, decoded->id) ?: "";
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
		instruction->target = x86->operands[0].imm - work->listing->address;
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

static char *describe_arm64(const struct disassembly *work, struct instruction *instruction)
{
	const cs_insn *decoded = work->decoder.instruction;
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
		instruction->target = arm->operands[arm->op_count - 1].imm - work->listing->address;
	}
	if (starts_with_any(name, "ld"))
		instruction->flags |= INSTRUCTION_LOADS;
	if (starts_with_any(name, "st"))
		instruction->flags |= INSTRUCTION_STORES;
	return memory ? g_strndup(memory + 2, strcspn(memory + 2, "]") + 1) : NULL;
}

static void mark_start(struct disassembly *work, uint64_t at)
{
	if (at < work->size)
		work->starts[at] = true;
}

static void add_decoded(struct disassembly *work)
{
	const cs_insn *decoded = work->decoder.instruction;
	struct instruction instruction = { .size = decoded->size };
	size_t operands = strlen(decoded->op_str);
	g_autofree char *memory = NULL, *text = NULL;

	if (cs_insn_group(work->decoder.capstone, decoded, CS_GRP_CALL))
		instruction.flags = INSTRUCTION_CALLS;
	else if (cs_insn_group(work->decoder.capstone, decoded, CS_GRP_JUMP))
		instruction.flags = INSTRUCTION_JUMPS;
	memory = work->listing->machine == MACHINE_X86_64 ? describe_x86(work, &instruction)
							  : describe_arm64(work, &instruction);
	if (instruction.flags & INSTRUCTION_HAS_TARGET) {
		const char *last = strrchr(decoded->op_str, ' ');

		operands = last ? last - decoded->op_str : 0;
		if (instruction.flags & INSTRUCTION_JUMPS)
			mark_start(work, instruction.target);
	}
	text = g_strdup_printf("%s %.*s", decoded->mnemonic, (int)operands, decoded->op_str);
	instruction.text = g_strchomp(g_strdelimit(text, "\t", ' '));
	instruction.memory = memory;
	listing_add(work->listing, &instruction);
}

static void add_bytes(struct disassembly *work, size_t at, size_t count)
{
	g_autoptr(GString) text = g_string_new(".byte ");

	for (size_t i = 0; i < count; i++)
		g_string_append_printf(text, "%s0x%02x", i ? "," : "", work->code[at + i]);
	listing_add(work->listing, &(struct instruction){ .size = count,
							  .flags = INSTRUCTION_UNDECODED,
							  .text = text->str });
}

/* Adds one instruction, or else the bytes up to where one is known to start. */
static void decode_next(struct disassembly *work, size_t at)
{
	const uint8_t *code = work->code + at;
	size_t left = work->size - at;
	bool x86 = work->decoder.machine == MACHINE_X86_64;
	size_t length = x86 ? x86_vector_read(code, left).length : MIN(4, left);
	const cs_insn *read = decoder_read(&work->decoder, code, left, work->listing->address + at);
	bool decoded = read && (!length || length == read->size);
	size_t room = 1;

	if (decoded)
		length = read->size;
	while (room != length && at + room < work->size && !work->starts[at + room])
		room++;
	if (room == length && decoded) {
		add_decoded(work);
	} else if (room == length) {
		add_bytes(work, at, length);
	} else {
		for (size_t done = 0; done < room; done += BYTES_A_LINE)
			add_bytes(work, at + done, MIN(BYTES_A_LINE, room - done));
	}
}

int disassemble(struct job *job, struct listing *listing, const uint8_t *code, size_t size)
{
	g_autoptr(GArray) starts = offset_list_read(&job->arguments);
	struct disassembly work = { .listing = listing, .code = code, .size = size };
	cs_err failure;

	if (size > LISTING_MAX_BYTES)
		return error_set(&job->error, EFBIG, "the function is larger than %d KiB",
				 LISTING_MAX_BYTES >> 10);
	failure = decoder_open(&work.decoder, listing->machine);
	if (failure)
		return error_set(&job->error, ENOTSUP, "cannot disassemble: %s",
				 cs_strerror(failure));
	work.starts = g_new0(bool, size);
	if (listing->machine == MACHINE_X86_64)
		cs_option(work.decoder.capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	STRUCTS_FOR_EACH(uint64_t, start, i, starts)
		mark_start(&work, *start);
	while (listing_size(listing) < size)
		decode_next(&work, listing_size(listing));
	g_free(work.starts);
	decoder_close(&work.decoder);
	return 0;
}
