/*
 * Names each PLT stub by the relocation of the slot that it jumps through. Linkers differ in the
 * order and size of stubs, so they are read rather than counted.
 */
#include <string.h>

#include "common/containers.h"
#include "inspect/symbols/symbol_list.h"

#define X86_STUB_SIZE 16
#define X86_SHORT_STUB_SIZE 8
#define ARM64_BTI_C 0xd503245f
#define ARM64_BR_X17 0xd61f0220

struct stub {
	uint64_t address;
	uint64_t size;
	uint64_t slot;
};

struct plt {
	const struct elf_file *file;
	uint64_t got; /* what %ebx holds in 32-bit x86 code */
	GHashTable *stubs; /* by slot */
	GHashTable *ifuncs; /* the best struct elf_symbol for each resolver's address */
};

static bool skip(struct wire *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return code->left >= size && !memcmp(code->at, bytes, size) && wire_bytes(code, size);
}

static bool read_x86_slot(const struct plt *plt, struct wire code, struct stub *stub)
{
	size_t size = code.left;
	bool through_ebx;
	int32_t operand;

	skip(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	skip(&code, "\xf3\x0f\x1e\xfb"); /* endbr32 */
	if (skip(&code, "\x41\xbb")) /* mold's mov $index, %r11d */
		wire_bytes(&code, sizeof(uint32_t));
	skip(&code, "\xf2"); /* bnd */
	through_ebx = skip(&code, "\xff\xa3");
	if ((!through_ebx && !skip(&code, "\xff\x25")) || !wire_copy(&code, &operand, 4))
		return false;
	if (plt->file->header.e_machine == EM_386)
		stub->slot = (uint32_t)(operand + (through_ebx ? plt->got : 0));
	else
		stub->slot = stub->address + (size - code.left) + operand;
	stub->size = size - code.left;
	return true;
}

static bool read_x86_stub(const struct plt *plt, struct wire code, struct stub *stub)
{
	struct stub next = { 0 };
	bool is_short;

	if (!read_x86_slot(plt, code, stub))
		return false;
	wire_bytes(&code, X86_SHORT_STUB_SIZE);
	is_short = stub->size <= X86_SHORT_STUB_SIZE &&
		   (!wire_more(&code) || read_x86_slot(plt, code, &next));
	stub->size = is_short ? X86_SHORT_STUB_SIZE : X86_STUB_SIZE;
	return true;
}

/* [bti c]; adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716]; br x17 */
static bool read_arm64_stub(struct wire code, struct stub *stub)
{
	uint32_t words[6] = { 0 };
	uint32_t adrp, load;
	size_t first;
	int64_t pages;

	wire_copy(&code, words, MIN(code.left, sizeof(words)));
	first = words[0] == ARM64_BTI_C;
	adrp = words[first];
	load = words[first + 1];
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return false;
	pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;
	stub->slot = ((stub->address + 4 * first) & ~UINT64_C(0xfff)) + pages * 4096 +
		     (load >> 10 & 0xfff) * 8;
	stub->size = 4 * (first + (words[first + 3] == ARM64_BR_X17 ? 4 : 5));
	return true;
}

static void find_stubs(struct plt *plt, const char *section_name)
{
	int machine = plt->file->header.e_machine;
	GElf_Shdr header;
	struct wire code;

	if (!elf_file_section(plt->file, section_name, &header) ||
	    (machine != EM_AARCH64 && machine != EM_X86_64 && machine != EM_386))
		return;
	code = elf_file_section_bytes(plt->file, &header);
	for (uint64_t address = header.sh_addr; wire_more(&code);) {
		struct stub stub = { .address = address };

		if (machine == EM_AARCH64 ? read_arm64_stub(code, &stub)
					  : read_x86_stub(plt, code, &stub))
			g_hash_table_insert(plt->stubs, ID_KEY(stub.slot),
					    g_memdup2(&stub, sizeof(stub)));
		else
			stub.size = machine == EM_AARCH64 ? 4 : X86_SHORT_STUB_SIZE;
		wire_bytes(&code, stub.size);
		address += stub.size;
	}
}

static void find_ifuncs(struct plt *plt, const GArray *list)
{
	STRUCTS_FOR_EACH(struct elf_symbol, symbol, i, list) {
		const struct elf_symbol *best;

		if (symbol->type != STT_GNU_IFUNC)
			continue;
		best = g_hash_table_lookup(plt->ifuncs, ID_KEY(symbol->address));
		if (!best || symbol_compare_names(symbol, best) < 0)
			g_hash_table_insert(plt->ifuncs, ID_KEY(symbol->address),
					    g_memdup2(symbol, sizeof(*symbol)));
	}
}

static bool read_relocation(const struct plt *plt, Elf_Data *entries, int index, GElf_Rela *out)
{
	struct wire slot;
	uint32_t addend;
	GElf_Rel entry;

	if (entries->d_type == ELF_T_RELA)
		return gelf_getrela(entries, index, out);
	if (!gelf_getrel(entries, index, &entry))
		return false;
	slot = elf_file_bytes(plt->file, entry.r_offset);
	wire_copy(&slot, &addend, sizeof(addend));
	*out = (GElf_Rela){ entry.r_offset, entry.r_info, addend };
	return true;
}

static const char *target_name(const struct plt *plt, const GElf_Shdr *section,
			       const GElf_Rela *relocation)
{
	Elf_Scn *symbols = elf_getscn(plt->file->elf, section->sh_link);
	int index = GELF_R_SYM(relocation->r_info);
	const struct elf_symbol *ifunc;
	GElf_Shdr header;
	GElf_Sym entry;

	if (!index) {
		ifunc = g_hash_table_lookup(plt->ifuncs, ID_KEY(relocation->r_addend));
		return ifunc ? ifunc->name : NULL;
	}
	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), index, &entry))
		return NULL;
	return elf_strptr(plt->file->elf, header.sh_link, entry.st_name);
}

static void name_stubs(const struct plt *plt, Elf_Scn *section, const GElf_Shdr *header,
		       GArray *list)
{
	Elf_Data *entries = elf_getdata(section, NULL);
	GElf_Rela relocation;

	for (int i = 0; entries && read_relocation(plt, entries, i, &relocation); i++) {
		const struct stub *stub =
			g_hash_table_lookup(plt->stubs, ID_KEY(relocation.r_offset));
		const char *name = stub ? target_name(plt, header, &relocation) : NULL;

		if (name && *name) {
			struct elf_symbol symbol = { stub->address, stub->size, name,
						     STT_FUNC,	    STB_GLOBAL, .stub = true };

			g_array_append_val(list, symbol);
		}
	}
}

bool symbols_add_plt(GArray *list, const struct elf_file *file)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	g_autoptr(GHashTable) stubs = id_table_create(g_free);
	g_autoptr(GHashTable) ifuncs = id_table_create(g_free);
	struct plt plt = { file, elf_dynamic_value(file, DT_PLTGOT), stubs, ifuncs };
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		find_stubs(&plt, sections[i]);
	find_ifuncs(&plt, list);
	while ((section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header))
		if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
		    header.sh_flags & SHF_ALLOC)
			name_stubs(&plt, section, &header, list);
	return g_hash_table_size(stubs);
}
