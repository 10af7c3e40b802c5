#include "inspect/types/jump_tables.h"

#include "common/containers.h"

#define MAX_ENTRIES 8192
#define LOOK_BACK 12

struct reader {
	struct debug_program *program;
	const struct routine *routine;
	GArray *jumps;
	GHashTable *named; /* every address that the function mentions */
};

struct table {
	uint64_t address;
	uint64_t origin; /* what entries are added to; 0 if they are whole addresses */
	int64_t scale;
	int width;
};

static bool is_computed_jump(const struct op *op)
{
	return op->control == CONTROL_JUMP && !op->target;
}

/* The nearest earlier op, by address, that writes `reg`. */
static int last_write(const struct routine *routine, int at, int reg, int limit)
{
	for (int before = at - 1; before >= 0 && before >= at - limit; before--)
		if (routine->ops[before].clobbers & register_bit(reg))
			return before;
	return NO_INDEX;
}

/* The address that the op at `at` computes or reads from, less any index; 0 if it is not fixed. */
static uint64_t address_named(const struct reader *reader, int at)
{
	const struct routine *routine = reader->routine;
	const struct sum *sum = &routine->ops[at].sum;
	int page;

	if (sum->absolute || program_is_fixed_address(reader->program, sum->offset))
		return sum->offset;
	if (!reader->program->lifter->fixed_length || routine->ops[at].kind != OP_SUM ||
	    sum->index != NO_REGISTER)
		return 0;
	page = last_write(routine, at, sum->base, routine->op_count);
	if (page == NO_INDEX || !routine->ops[page].sum.absolute)
		return 0;
	return routine->ops[page].sum.offset + sum->offset;
}

static bool add_jump(struct reader *reader, int from, uint64_t target, uint64_t table)
{
	struct computed_jump jump = { from, routine_find(reader->routine, target), table };

	if (jump.to != NO_INDEX)
		g_array_append_val(reader->jumps, jump);
	return jump.to != NO_INDEX;
}

static uint64_t entry_target(struct reader *reader, const struct table *table, uint64_t entry,
			     bool is_signed)
{
	struct wire bytes = elf_file_bytes(reader->program->file, entry);
	int unused = 64 - table->width * 8;
	uint64_t number = 0;

	if (!table->origin)
		return program_read_address(reader->program, entry);
	if (!wire_copy(&bytes, &number, table->width))
		return 0;
	if (is_signed)
		number = (int64_t)(number << unused) >> unused;
	return table->origin + number * table->scale;
}

static bool ends_code(const struct routine *routine, uint64_t address)
{
	int at = routine_seek(routine, address);

	return at && routine->ops[at - 1].address + routine->ops[at - 1].length == address;
}

/* Reads until an entry leads outside the function or another table starts. Returns the count. */
static int read_table(struct reader *reader, const struct table *table, int from)
{
	int count = 0;

	for (; count < MAX_ENTRIES; count++) {
		uint64_t entry = table->address + (uint64_t)count * table->width;
		uint64_t as_signed = entry_target(reader, table, entry, true);
		uint64_t as_unsigned = entry_target(reader, table, entry, false);
		bool inside;

		if (count && g_hash_table_contains(reader->named, ID_KEY(entry)))
			break;
		inside = add_jump(reader, from, as_signed, table->address);
		if (as_unsigned != as_signed)
			inside |= add_jump(reader, from, as_unsigned, table->address);
		/* A case that cannot happen may point just past the function. */
		if (!inside && !ends_code(reader->routine, as_signed))
			break;
	}
	return count;
}

/* Recognises `load entry; add it to an origin; jump`. Returns false if the jump is not one. */
static bool find_relative_table(struct reader *reader, int jump, struct table *table)
{
	const struct routine *routine = reader->routine;
	int add = last_write(routine, jump, routine->ops[jump].sum.base, LOOK_BACK);
	int parts[2], load, origin, base;

	if (add == NO_INDEX || routine->ops[add].kind != OP_SUM || routine->ops[add].sum.index < 0)
		return false;
	parts[0] = last_write(routine, add, routine->ops[add].sum.base, routine->op_count);
	parts[1] = last_write(routine, add, routine->ops[add].sum.index, routine->op_count);
	*table = (struct table){ .scale = routine->ops[add].sum.scale };
	if (parts[0] == NO_INDEX || parts[1] == NO_INDEX)
		return true;
	load = parts[routine->ops[parts[1]].kind == OP_LOAD];
	origin = parts[routine->ops[parts[1]].kind != OP_LOAD];
	base = last_write(routine, load, routine->ops[load].sum.base, routine->op_count);
	table->width = routine->ops[load].size;
	table->origin = address_named(reader, origin);
	/* An address set many instructions earlier may belong to another path. */
	if (base != NO_INDEX && table->origin && table->width && table->width <= 4 &&
	    (reader->program->lifter->fixed_length || jump - base < LOOK_BACK))
		table->address = address_named(reader, base);
	return true;
}

static bool is_explained(const struct reader *reader, uint64_t table)
{
	for (guint i = 0; i < reader->jumps->len; i++)
		if (g_array_index(reader->jumps, struct computed_jump, i).table == table)
			return true;
	return false;
}

static void read_any_tables(struct reader *reader)
{
	GHashTableIter named;
	void *key;

	for (g_hash_table_iter_init(&named, reader->named);
	     g_hash_table_iter_next(&named, &key, NULL);) {
		uint64_t address = (uintptr_t)key;

		if (is_explained(reader, address) || add_jump(reader, NO_INDEX, address, address))
			continue;
		read_table(reader, &(struct table){ address, 0, 1, 8 }, NO_INDEX);
		read_table(reader, &(struct table){ address, address, 1, 4 }, NO_INDEX);
	}
}

bool jump_tables_read(struct debug_program *program, const struct routine *routine, GArray *jumps)
{
	g_autoptr(GHashTable) named = id_table_create(NULL);
	struct reader reader = { program, routine, jumps, named };
	bool any = false, unexplained = false;

	for (int at = 0; at < routine->op_count; at++)
		any |= is_computed_jump(&routine->ops[at]);
	for (int at = 0; any && at < routine->op_count; at++)
		if (address_named(&reader, at))
			g_hash_table_add(named, ID_KEY(address_named(&reader, at)));

	for (int at = 0; any && at < routine->op_count; at++) {
		struct table table;

		if (!is_computed_jump(&routine->ops[at]))
			continue;
		if (!find_relative_table(&reader, at, &table)) {
			unexplained = true;
		} else if (!table.address || !read_table(&reader, &table, at)) {
			/*
			 * x86's entries are relative to the table, so read_any_tables() finds it.
			 */
			if (program->lifter->fixed_length)
				return false;
			unexplained = true;
		}
	}
	if (unexplained)
		read_any_tables(&reader);
	return true;
}
