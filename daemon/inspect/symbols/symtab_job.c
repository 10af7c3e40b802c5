/* Finds instructions in .symtab as it is, with none of the choices that make names fit to read. */
#include "common/containers.h"
#include "inspect/job/elf_file.h"
#include "ipc/offset_list.h"
#include "tables/symtab_places.h"

struct symtab_entry {
	uint64_t address;
	uint64_t code_size; /* 0 unless it is a function */
	const char *name;
	uint32_t local_rank;
	bool is_local;
};

DEFINE_ORDER(by_address, struct symtab_entry, address, RISING)

/* Whether it names something in the program's memory. */
static bool has_address(const struct elf_file *file, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	if (!symbol->st_value || type == STT_FILE || type == STT_TLS)
		return false;
	return symbol->st_shndx == SHN_ABS ||
	       (gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) &&
		section.sh_flags & SHF_ALLOC);
}

/* By address. NULL if the file has no .symtab. */
static GArray *read_entries(const struct elf_file *file)
{
	GElf_Shdr header;
	Elf_Scn *section = file ? elf_file_section_of_type(file, SHT_SYMTAB, &header) : NULL;
	Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
	GArray *entries;
	GElf_Sym symbol;

	if (!symbols)
		return NULL;
	entries = g_array_new(false, false, sizeof(struct symtab_entry));
	for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		struct symtab_entry entry = {
			.address = symbol.st_value,
			.code_size = type == STT_FUNC || type == STT_GNU_IFUNC ? symbol.st_size : 0,
			.name = elf_strptr(file->elf, header.sh_link, symbol.st_name),
			.is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
		};

		if (entry.name && *entry.name && has_address(file, &symbol))
			g_array_append_val(entries, entry);
	}
	g_array_sort(entries, by_address);
	return entries;
}

/* A variable takes a rank too. */
static void rank_locals(GArray *entries)
{
	g_autoptr(GHashTable) ranks = g_hash_table_new(g_str_hash, g_str_equal);

	STRUCTS_FOR_EACH(struct symtab_entry, entry, i, entries) {
		if (!entry->is_local)
			continue;
		entry->local_rank = (uintptr_t)g_hash_table_lookup(ranks, entry->name) + 1;
		g_hash_table_insert(ranks, (void *)entry->name, ID_KEY(entry->local_rank));
	}
}

/* A symbol that starts within a function is an alias or another entry point of it. */
static void keep_outermost_functions(GArray *entries)
{
	uint64_t end = 0;
	guint kept = 0;

	STRUCTS_FOR_EACH(const struct symtab_entry, entry, i, entries) {
		if (!entry->code_size || entry->address < end)
			continue;
		end = entry->address + entry->code_size;
		g_array_index(entries, struct symtab_entry, kept++) = *entry;
	}
	g_array_set_size(entries, kept);
}

static int compare_with_function(const void *key, const void *element)
{
	const struct symtab_entry *function = element;
	uint64_t address = *(const uint64_t *)key;

	return address < function->address ? -1
					   : address - function->address >= function->code_size;
}

int symtab_places_job(struct job *job, struct elf_file *file)
{
	g_autoptr(GArray) offsets = offset_list_read(&job->arguments);
	g_autoptr(GArray) entries =
		read_entries(file) ?: read_entries(elf_file_find_debug(job, file));
	g_autoptr(GByteArray) reply = g_byte_array_new();

	if (!entries)
		return error_set(&job->error, ENODATA,
				 "it is stripped, and no debug file with its symbols was found");
	rank_locals(entries);
	keep_outermost_functions(entries);
	STRUCTS_FOR_EACH(const uint64_t, offset, i, offsets) {
		const struct symtab_entry *function = NULL;
		struct symtab_place place = { .name = "" };
		uint64_t address;

		if (entries->len && elf_file_address(file, *offset, &address))
			function = bsearch(&address, entries->data, entries->len, sizeof(*function),
					   compare_with_function);
		if (function)
			place = (struct symtab_place){ function->name, function->local_rank,
						       address - function->address };
		symtab_place_put(reply, &place);
	}
	return elf_file_reply(job, file, reply->data, reply->len);
}
