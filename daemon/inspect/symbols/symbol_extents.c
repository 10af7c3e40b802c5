/*
 * Finds where a function ends when its symbol has no size. Unnamed code may lie before the next
 * symbol, so the end comes from the function's unwind record, or else from its branches.
 */
#include <dwarf.h>
#include <string.h>

#include "common/containers.h"
#include "inspect/machine/decoder.h"
#include "inspect/symbols/symbol_list.h"

#define MAX_WALK 65536
#define MAX_TRAMPOLINE 32

/* The sorted table of .eh_frame_hdr: for each function, its start and its record. */
struct frames {
	const struct elf_file *file;
	uint64_t base;
	const uint8_t *table;
	uint32_t count;
};

/* What walking through some code found. */
struct walk {
	uint64_t size; /* 0 if it has no clear end */
	uint64_t tail_call; /* where its last instruction jumps to, if anywhere */
};

static struct frames frames_open(const struct elf_file *file)
{
	static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	struct frames frames = { .file = file };
	struct {
		uint8_t encodings[4];
		int32_t records;
		uint32_t count;
	} header;
	struct wire wire;

	if (!segment)
		return frames;
	frames.base = segment->p_vaddr;
	wire = elf_file_bytes(file, frames.base);
	wire_copy(&wire, &header, sizeof(header));
	frames.table = wire_bytes(&wire, header.count * sizeof(int32_t[2]));
	if (frames.table && !memcmp(header.encodings, usual, sizeof(usual)))
		frames.count = header.count;
	return frames;
}

static uint64_t frames_cell(const struct frames *frames, size_t row, size_t column)
{
	int32_t distance;

	memcpy(&distance, frames->table + (2 * row + column) * sizeof(distance), sizeof(distance));
	return frames->base + distance;
}

static bool starts_below(const void *frames, size_t row, uint64_t address)
{
	return frames_cell(frames, row, 0) < address;
}

/* The first row that starts at or above `address`. */
static size_t frames_search(const struct frames *frames, uint64_t address)
{
	return search_sorted(frames, frames->count, address, starts_below);
}

/* The size of the function whose record starts exactly at `address`; 0 if none does. */
static uint64_t frames_size(const struct frames *frames, uint64_t address)
{
	size_t row = frames_search(frames, address);
	struct {
		int32_t start; /* from this field */
		uint32_t size;
	} range;
	struct wire wire;
	uint64_t field;

	if (row >= frames->count)
		return 0;
	field = frames_cell(frames, row, 1) + 2 * sizeof(uint32_t);
	wire = elf_file_bytes(frames->file, field);
	return wire_copy(&wire, &range, sizeof(range)) && field + range.start == address
		       ? range.size
		       : 0;
}

/* Opened on first use: most files have no need of it. */
static bool open_decoder(struct decoder *decoder, const struct elf_file *file)
{
	bool is_i386 = file->header.e_machine == EM_386;
	int machine = is_i386 ? MACHINE_X86_64 : machine_of_elf(file->header.e_machine);

	if (!decoder->instruction && machine >= 0 && !decoder_open(decoder, machine) && is_i386)
		cs_option(decoder->capstone, CS_OPT_MODE, CS_MODE_32);
	return decoder->instruction;
}

/* Where the current instruction jumps to; 0 if it does not, or does so through a register. */
static uint64_t jump_target(const struct decoder *decoder)
{
	const cs_insn *instruction = decoder->instruction;
	const cs_arm64 *arm64 = &instruction->detail->arm64;
	const cs_x86 *x86 = &instruction->detail->x86;

	if (!cs_insn_group(decoder->capstone, instruction, CS_GRP_JUMP))
		return 0;
	if (decoder->machine == MACHINE_X86_64)
		return x86->op_count && x86->operands[0].type == X86_OP_IMM ? x86->operands[0].imm
									    : 0;
	if (instruction->id == ARM64_INS_BL || !arm64->op_count ||
	    arm64->operands[arm64->op_count - 1].type != ARM64_OP_IMM)
		return 0;
	return arm64->operands[arm64->op_count - 1].imm;
}

static bool falls_through(const struct decoder *decoder)
{
	unsigned int id = decoder->instruction->id;

	if (decoder->machine == MACHINE_ARM64)
		return id != ARM64_INS_RET && id != ARM64_INS_BR && id != ARM64_INS_BRK &&
		       strcmp(decoder->instruction->mnemonic, "b") != 0;
	return id != X86_INS_RET && id != X86_INS_JMP && id != X86_INS_HLT && id != X86_INS_UD2 &&
	       id != X86_INS_INT3;
}

/* Follows the code at `start`, short of `limit`, to the first exit that no branch leads past. */
static struct walk walk_code(struct decoder *decoder, const struct elf_file *file, uint64_t start,
			     uint64_t limit)
{
	struct wire code = elf_file_bytes(file, start);
	uint64_t next = start, reach = start;

	if (!open_decoder(decoder, file))
		return (struct walk){ 0 };
	code.left = MIN(code.left, MIN(limit - start, MAX_WALK));
	while (decoder_read(decoder, code.at, code.left, next)) {
		uint64_t target = jump_target(decoder);

		wire_bytes(&code, decoder->instruction->size);
		next += decoder->instruction->size;
		if (target < limit)
			reach = MAX(reach, target);
		if (!falls_through(decoder) && reach < next)
			return (struct walk){ next - start, target };
	}
	return (struct walk){ .size = next == limit ? limit - start : 0 };
}

static bool is_local_label(const struct elf_symbol *symbol)
{
	return !symbol->size && symbol->type == STT_NOTYPE && symbol->binding == STB_LOCAL;
}

/* Where the next function is known to start. */
static uint64_t next_start(const GArray *list, guint index, const struct frames *frames)
{
	size_t row = frames_search(frames, symbol_at(list, index)->address + 1);
	uint64_t limit = row < frames->count ? frames_cell(frames, row, 0) : UINT64_MAX;

	for (guint i = index + 1; i < list->len && symbol_at(list, i)->address < limit; i++)
		if (!is_local_label(symbol_at(list, i)))
			return symbol_at(list, i)->address;
	return limit;
}

void symbols_measure(GArray *list, const struct elf_file *file)
{
	struct frames frames = frames_open(file);
	AUTO_DECODER decoder = { 0 };
	uint64_t covered = 0;

	STRUCTS_FOR_EACH(struct elf_symbol, symbol, i, list) {
		/* A label within a function is not a function. */
		if (!symbol->size && symbol->address >= covered) {
			uint64_t limit = next_start(list, i, &frames);

			symbol->size = frames_size(&frames, symbol->address);
			symbol->size = MIN(symbol->size, limit - symbol->address);
			if (!symbol->size)
				symbol->size =
					walk_code(&decoder, file, symbol->address, limit).size;
		}
		covered = MAX(covered, symbol->address + symbol->size);
	}
}

static bool is_vdso(const struct elf_file *file)
{
	uint64_t name = elf_dynamic_value(file, DT_SONAME);
	struct wire text = elf_file_bytes(file, elf_dynamic_value(file, DT_STRTAB) + name);

	return name && !strcmp(wire_string(&text), "linux-vdso.so.1");
}

static guint count_at(const GArray *list, uint64_t address)
{
	guint count = 0;

	STRUCTS_FOR_EACH(struct elf_symbol, symbol, i, list)
		count += address - symbol->address < symbol->size;
	return count;
}

void symbols_add_vdso_bodies(GArray *list, const struct elf_file *file)
{
	g_autoptr(GArray) bodies = g_array_new(false, false, sizeof(struct elf_symbol));
	struct frames frames = frames_open(file);
	AUTO_DECODER decoder = { 0 };

	if (!is_vdso(file))
		return;
	for (guint i = 0; i < list->len; i++) {
		struct elf_symbol body = *symbol_at(list, i);

		if (body.size > MAX_TRAMPOLINE)
			continue;
		body.address =
			walk_code(&decoder, file, body.address, body.address + body.size).tail_call;
		body.size = frames_size(&frames, body.address);
		if (body.size && !count_at(list, body.address))
			g_array_append_val(bodies, body);
	}
	/* Code that two entry points share is left unnamed. */
	STRUCTS_FOR_EACH(struct elf_symbol, body, i, bodies)
		if (count_at(bodies, body->address) == 1)
			g_array_append_val(list, *body);
}
