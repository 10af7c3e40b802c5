/* Any .eh_frame gives a table that the server accepts, and any words are safe to search. */
#include "inspect/unwind/unwind.h"

#include "../unit/unwind_rule.h"
#include "fuzz.h"
#include "ipc/unwind_store.h"
#include "resolve/unwind_pool.h"

#define CODE_START 0x1000
#define CODE_SIZE 0x3000
#define POOL_WORDS 8192

enum input_kind {
	FRAMES_X86_64,
	FRAMES_ARM64,
	TABLE,
	STORES,
	INPUT_KINDS
};

/* A file with no sections, which the .eh_frame follows. */
struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	uint8_t encodings[4];
	uint32_t eh_frame;
	uint8_t frames[CODE_START + CODE_SIZE];
};

static GArray *derive(struct wire frames, uint16_t machine)
{
	g_autofree struct image *image = g_new(struct image, 1);
	AUTO(elf_file) *file = NULL;
	struct error error;
	GArray *table;

	*image = (struct image){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = machine,
			    .e_phoff = offsetof(struct image, segments),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = G_N_ELEMENTS(image->segments) },
		.segments = { { PT_LOAD, PF_R | PF_X, .p_filesz = sizeof(*image),
				.p_memsz = sizeof(*image) },
			      { PT_GNU_EH_FRAME, .p_vaddr = offsetof(struct image, encodings) } },
		.encodings = { 1, 3 /* DW_EH_PE_udata4 */ },
		.eh_frame = offsetof(struct image, frames),
	};
	wire_copy(&frames, image->frames, MIN(frames.left, sizeof(image->frames)));
	file = elf_file_from_memory(image, sizeof(*image));
	g_assert(file && unwind_derive(file, &table, &error) == 0);
	return table;
}

/* As the collector does. Returns whether the message was well formed. */
static bool store_words(uint32_t *pool, struct wire message)
{
	while (wire_more(&message)) {
		struct unwind_store store;
		const uint32_t *words = unwind_store_read(&message, POOL_WORDS, &store);

		if (!words)
			return false;
		memcpy(pool + store.at, words, store.count * sizeof(*words));
	}
	return true;
}

static void on_store(void *pool, const void *message, size_t size)
{
	g_assert(store_words(pool, wire_over(message, size)));
}

/* In the pool, a table gives the rules that it gave by itself. */
static void load(const uint32_t *words, size_t count)
{
	g_autofree uint32_t *loaded = g_new0(uint32_t, POOL_WORDS + UNWIND_RULE_WORDS);
	struct unwind_pool *pool = unwind_pool_create(
		POOL_WORDS, (struct unwind_pool_calls){ .store = on_store, .context = loaded });
	struct pooled_table table = { .item = shelf_item_create(fuzz_bytes(
					      wire_over(words, count * sizeof(*words)))) };

	unwind_pool_init_table(&table, words, count);
	unwind_pool_load(pool, &table, 1);
	for (uint64_t offset = 1; table.start && offset < UINT32_MAX; offset += offset / 8 + 1) {
		struct unwind_rule rule = unwind_table_rule(words, offset);
		uint32_t index = unwind_find(loaded, POOL_WORDS - 1, table.start, offset);

		g_assert(index == UNWIND_FOUND_MISSING ||
			 !memcmp(loaded + index, &rule, sizeof(rule)));
	}
	unwind_pool_clear_table(pool, &table);
	shelf_item_destroy(table.item);
	unwind_pool_destroy(pool);
}

static void search_any_words(struct wire message)
{
	g_autofree uint32_t *pool = g_new0(uint32_t, POOL_WORDS);
	g_autofree void *aligned = g_memdup2(message.at, message.left);

	store_words(pool, wire_over(aligned, message.left));
	g_assert(!pool[UNWIND_POOL_RESERVED - 1]);
	for (uint64_t offset = 1; offset < UINT64_MAX / 2; offset += offset / 2 + 1)
		g_assert(unwind_find(pool, POOL_WORDS - 1, UNWIND_POOL_RESERVED, offset) <
			 POOL_WORDS);
}

static void prepare(void)
{
	static const char frames[] =
		/* A CIE with four-byte addresses: the CFA is rsp + 8, above the return address. */
		"\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\3\x0c\7\x08\x90\1\0\0"
		/* An FDE: push rbp; mov rbp, rsp; a remembered state; a CFA by expression. */
		"\x24\0\0\0\x1c\0\0\0\0\x10\0\0\0\x20\0\0\0"
		"\x41\x0e\x10\x86\2\x43\x0d\6\x50\x0a\x0c\7\x08\x41\x0b\x48\x0f\3\x77\x08\6\0\0";
	const struct wire seed = wire_over(frames, sizeof(frames));
	const uint32_t store[] = { UNWIND_POOL_RESERVED, 5, 1, 0, 1, 4, 4, 0x802 };
	g_autoptr(GArray) table = NULL;

	elf_version(EV_CURRENT);
	table = derive(seed, EM_X86_64);
	g_assert(unwind_table_rule((uint32_t *)table->data, CODE_START + 1).cfa_offset == 16);
	fuzz_seed_choice(FRAMES_X86_64, fuzz_bytes(seed));
	fuzz_seed_choice(FRAMES_ARM64, fuzz_bytes(seed));
	fuzz_seed_choice(STORES, fuzz_bytes(wire_over(store, sizeof(store))));
	fuzz_seed_choice(TABLE, fuzz_bytes(wire_over(table->data, table->len * sizeof(uint32_t))));
}

static bool search(const void *data, size_t count)
{
	g_autofree uint32_t *words = g_memdup2(data, count * sizeof(uint32_t));

	if (!unwind_table_valid(words, count))
		return false;
	for (uint64_t offset = 1; offset < UINT64_MAX / 2; offset += offset / 2 + 1)
		unwind_table_rule(words, offset);
	load(words, count);
	return true;
}

static void run(struct wire input)
{
	enum input_kind kind = fuzz_choose(&input, INPUT_KINDS);
	g_autoptr(GArray) table = NULL;

	if (kind == STORES) {
		search_any_words(input);
		return;
	}
	if (kind == TABLE) {
		search(input.at, input.left / sizeof(uint32_t));
		return;
	}
	table = derive(input, kind == FRAMES_X86_64 ? EM_X86_64 : EM_AARCH64);
	g_assert(search(table->data, table->len));
}

const struct fuzz_target fuzz_unwind = { "unwind", prepare, run };
