/* The jobs that tell what instructions touch, and how a record is laid out. */
#include <dwarf.h>

#include "common/containers.h"
#include "inspect/types/derived_types.h"
#include "inspect/types/flow.h"
#include "inspect/types/spelling.h"
#include "ipc/offset_list.h"
#include "tables/type_layout.h"

/* Answers for one instruction after another, keeping the last function's analysis. */
struct finder {
	struct debug_program *program;
	void *function; /* the DIE that `flow` is about */
	struct flow *flow; /* NULL if only the variables at each instruction can be trusted */
	GHashTable *records; /* if not NULL, gets each `struct type` that holds what is touched */
};

/* Gives the outcome, and fills in `op`, and `path` if it is typed. */
static enum typing finder_find(struct finder *finder, uint64_t address, struct op *op,
			       struct field_path *path)
{
	struct debug_program *program = finder->program;
	AUTO(flow) *alone = NULL;
	Dwarf_Die function;

	*op = program_decode(program, address);
	if (program->file->kept && !elf_file_bytes(program->file, address).left)
		return TYPING_NO_OBJECT;
	if (!catalog_find_function(program->catalog, address, &function))
		return TYPING_NO_DEBUG_INFO;
	/* An excerpt lacks the jump tables, without which the flow would be wrong. */
	if (function.addr != finder->function && !program->file->kept) {
		g_clear_pointer(&finder->flow, flow_destroy);
		finder->function = function.addr;
		finder->flow = flow_create(program, &function, NULL);
	}
	if (!finder->flow)
		alone = flow_create(program, &function, op);
	return flow_find_field(finder->flow ?: alone, address, path);
}

/* Bases and nameless members add nothing to a path, as in the source. `texts` owns the path. */
static struct access_holder holder_from(const struct field_path *path, int first, GPtrArray *texts)
{
	GString *field = g_string_new("");
	const struct step *top = &path->steps[first];
	struct access_holder holder = { .type = top->record->name,
					.fingerprint = top->record->fingerprint,
					.access_offset = top->offset,
					.is_record = true };
	uint64_t offset = 0;

	for (const struct step *step = top; step < path->steps + path->depth && step->member;
	     step++) {
		offset += step->member->offset;
		if (!step->member->name)
			continue;
		g_string_append_printf(field, "%s%s", field->len ? "." : "", step->member->name);
		holder.field_offset = offset;
	}
	holder.field = field->str;
	g_ptr_array_add(texts, g_string_free(field, false));
	return holder;
}

static void finder_answer(struct finder *finder, uint64_t address, GByteArray *reply)
{
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	struct access_holder holders[ACCESS_MAX_HOLDERS];
	struct access_type access = { .holders = holders };
	struct field_path path = { 0 };
	struct op op;

	access.outcome = finder_find(finder, address, &op, &path);
	access.size = op.size;
	for (int i = 0; access.outcome == TYPING_TYPED && i < path.depth; i++) {
		holders[access.holder_count++] = holder_from(&path, i, texts);
		if (finder->records)
			g_hash_table_add(finder->records, path.steps[i].record);
	}
	if (access.outcome == TYPING_TYPED && path.leaf && !path.depth)
		holders[access.holder_count++] =
			(struct access_holder){ .type = path.leaf->name, .field = "" };
	access_types_put(reply, &access);
}

/* Writes the members of a layout. */
struct lister {
	struct debug_program *program;
	GByteArray *reply;
	size_t room; /* for members below the first level, which is always listed */
};

/* `name` may be a typedef's. `fingerprint` picks among definitions, unless it is 0. */
static struct type *layout_find(struct debug_program *program, const char *name,
				uint64_t fingerprint)
{
	const GArray *dies = catalog_find_types(program->catalog, type_name_bare(name));
	bool has_keyword = type_name_bare(name) != name;

	for (guint i = 0; dies && i < dies->len; i++) {
		Dwarf_Die die = g_array_index(dies, Dwarf_Die, i);
		struct type *type = type_from(program->types, &die);

		if (type_is_record(type) && (!has_keyword || die_is_record(&die)) &&
		    (!fingerprint || type->fingerprint == fingerprint))
			return type;
	}
	return NULL;
}

static const struct type *innermost_element(const struct type *type)
{
	return type->kind == TYPE_ARRAY ? innermost_element(type->element) : type;
}

static uint32_t flags_of(const struct type *type)
{
	return (innermost_element(type)->kind == TYPE_UNION ? LAYOUT_UNION : 0) |
	       (type->kind == TYPE_ARRAY ? LAYOUT_ARRAY : 0) |
	       (type->has_virtual_base ? LAYOUT_VIRTUAL_BASE : 0);
}

static void put_member(struct lister *lister, const struct member *member, bool last,
		       uint64_t start, uint32_t depth)
{
	Dwarf_Die die = member->die, declared;
	const char *name = member->name ? member->name : "";
	g_autofree char *declaration = spell_declaration(
		lister->program->catalog,
		die_reference(&die, DW_AT_type, &declared) ? &declared : NULL, name);
	bool fixed = member->is_base || dwarf_hasattr(&die, DW_AT_artificial) ||
		     (last && member->type->open_ended);

	type_layout_put(lister->reply, &(struct layout_member){
					       .name = name,
					       .declaration = declaration,
					       .offset = start + member->offset,
					       .size = member->size,
					       .depth = depth,
					       .alignment = member->alignment,
					       .first_bit = member->first_bit,
					       .bit_count = member->bit_count,
					       .flags = flags_of(member->type) |
							(member->is_base ? LAYOUT_BASE : 0) |
							(fixed ? LAYOUT_FIXED : 0),
				       });
}

static void put_members(struct lister *lister, const struct type *record, uint64_t start,
			uint32_t depth)
{
	for (size_t i = 0; i < record->member_count; i++) {
		const struct member *member = &record->members[i];
		const struct type *inner = innermost_element(member->type);

		put_member(lister, member, i + 1 == record->member_count, start, depth);
		if (depth < LAYOUT_MAX_DEPTH && inner->member_count <= lister->room) {
			lister->room -= inner->member_count;
			put_members(lister, inner, start + member->offset, depth + 1);
		}
	}
}

static void layout_write(struct debug_program *program, const struct type *type, GByteArray *reply)
{
	struct lister lister = { program, reply, LAYOUT_MAX_MEMBERS / 2 };

	wire_put_varint(reply, type->fingerprint);
	type_layout_put(reply, &(struct layout_member){ .name = "",
							.declaration = type->name,
							.size = type->size,
							.alignment = type->alignment,
							.flags = flags_of(type) });
	put_members(&lister, type, 0, 1);
}

/* `finder` has no program if the file's machine is unknown, or it has no DWARF. */
static void answer_offset(struct finder *finder, const struct elf_file *file, uint64_t offset,
			  enum typing otherwise, GByteArray *reply)
{
	uint64_t address;

	if (finder->program && elf_file_address(file, offset, &address))
		finder_answer(finder, address, reply);
	else
		access_types_put(reply, &(struct access_type){ .outcome = otherwise });
}

static void write_types(struct elf_file *file, Dwarf *dwarf, const GArray *offsets,
			GByteArray *reply)
{
	AUTO(debug_program) *program = program_create(file, dwarf);
	struct finder finder = { .program = program };

	STRUCTS_FOR_EACH(const uint64_t, offset, i, offsets)
		answer_offset(&finder, file, *offset,
			      dwarf ? TYPING_UNDECODED : TYPING_NO_DEBUG_INFO, reply);
	g_clear_pointer(&finder.flow, flow_destroy);
}

int types_job(struct job *job, struct elf_file *file)
{
	g_autoptr(GByteArray) reply = g_byte_array_new();
	g_autoptr(GArray) offsets = offset_list_read(&job->arguments);
	const struct excerpt *derived = elf_file_find_derived(job, file);
	bool has_derived = excerpt_find(derived, EXCERPT_TYPES);
	/* What was derived from the whole file is better than DWARF with an excerpt of it. */
	Dwarf *dwarf =
		has_derived && file->kept ? NULL : elf_file_find_dwarf(job, file, DWARF_FOR_TYPES);

	if (!dwarf && has_derived)
		derived_types_write(derived, offsets, reply);
	else
		write_types(file, dwarf, offsets, reply);
	return elf_file_reply(job, file, reply->data, reply->len);
}

/* Empties `part`. */
static void put_sized(GByteArray *out, GByteArray *part)
{
	wire_put_varint(out, part->len);
	wire_put_bytes(out, part->data, part->len);
	g_byte_array_set_size(part, 0);
}

static void *layout_key(const char *name, uint64_t fingerprint)
{
	return ID_KEY(hash_mix(fingerprint, g_str_hash(name)));
}

void types_derive(struct job *job, struct elf_file *file, const GArray *offsets, GByteArray *types,
		  GByteArray *layouts)
{
	AUTO(debug_program) *program =
		program_create(file, elf_file_find_dwarf(job, file, DWARF_FOR_TYPES));
	g_autoptr(GPtrArray) earlier = derived_layouts(elf_file_find_derived(job, file));
	g_autoptr(GHashTable) records = id_table_create(NULL);
	g_autoptr(GHashTable) written = id_table_create(NULL);
	g_autoptr(GByteArray) part = g_byte_array_new();
	struct finder finder = { .program = program, .records = records };

	STRUCTS_FOR_EACH(const uint64_t, offset, i, offsets) {
		answer_offset(&finder, file, *offset, TYPING_UNDECODED, part);
		put_sized(types, part);
	}
	g_clear_pointer(&finder.flow, flow_destroy);
	ARRAY_FOR_EACH(const struct type_layout, layout, i, earlier)
		g_hash_table_add(written,
				 layout_key(layout->members[0].declaration, layout->fingerprint));
	HASH_FOR_EACH(const struct type, record, iter, records) {
		if (!g_hash_table_add(written, layout_key(record->name, record->fingerprint)))
			continue;
		layout_write(program, record, part);
		put_sized(layouts, part);
	}
}

static struct type *find_by_access(struct debug_program *program, uint64_t offset,
				   uint64_t fingerprint)
{
	struct finder finder = { .program = program };
	struct type *found = NULL;
	struct field_path path;
	uint64_t address;
	struct op op;

	if (offset && elf_file_address(program->file, offset, &address) &&
	    finder_find(&finder, address, &op, &path) == TYPING_TYPED)
		for (int i = 0; i < path.depth; i++)
			if (path.steps[i].record->fingerprint == fingerprint)
				found = path.steps[i].record;
	g_clear_pointer(&finder.flow, flow_destroy);
	return found;
}

static void write_derived_layout(const struct excerpt *derived, const char *name,
				 uint64_t fingerprint, GByteArray *reply)
{
	g_autoptr(GPtrArray) layouts = derived_layouts(derived);

	ARRAY_FOR_EACH(const struct type_layout, layout, i, layouts)
		if (!reply->len && (!fingerprint || layout->fingerprint == fingerprint) &&
		    g_str_equal(type_name_bare(layout->members[0].declaration),
				type_name_bare(name)))
			wire_put_bytes(reply, layout->reply->data, layout->reply->len);
}

int layout_job(struct job *job, struct elf_file *file)
{
	AUTO(debug_program) *program =
		program_create(file, elf_file_find_dwarf(job, file, DWARF_FOR_TYPES));
	g_autoptr(GByteArray) reply = g_byte_array_new();
	struct type *type = NULL;
	const char *name = wire_string(&job->arguments);
	uint64_t fingerprint = wire_varint(&job->arguments);
	uint64_t offset = wire_varint(&job->arguments);

	if (program)
		type = find_by_access(program, offset, fingerprint)
			       ?: layout_find(program, name, fingerprint);
	if (type)
		layout_write(program, type, reply);
	else if (!program)
		write_derived_layout(elf_file_find_derived(job, file), name, fingerprint, reply);
	return elf_file_reply(job, file, reply->data, reply->len);
}
