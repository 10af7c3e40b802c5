#include "inspect/types/accesses.h"

void site_finder_clear(struct site_finder *finder)
{
	g_clear_pointer(&finder->flow, flow_destroy);
	g_clear_pointer(&finder->routine, routine_destroy);
	finder->function = NULL;
}

static enum typing find_alone(struct program *program, Dwarf_Die *function, uint64_t address,
			      struct field_path *path)
{
	AUTO(routine) *routine = routine_create_single(program, function, address);
	AUTO(flow) *flow = flow_create(program, routine);

	return flow_find_field(flow, 0, path);
}

enum typing site_finder_find(struct site_finder *finder, uint64_t address, struct op *op,
			     struct field_path *path)
{
	struct program *program = finder->program;
	Dwarf_Die function;
	int at;

	*op = program_decode(program, address);
	if (!catalog_find_function(program->catalog, address, &function))
		return TYPING_NO_DEBUG_INFO;
	if (function.addr != finder->function) {
		site_finder_clear(finder);
		finder->function = function.addr;
		finder->routine = routine_create(program, &function);
		finder->flow = finder->routine ? flow_create(program, finder->routine) : NULL;
	}
	if (!finder->flow)
		return find_alone(program, &function, address, path);
	at = routine_find(finder->routine, address);
	return at == NO_INDEX ? TYPING_UNDECODED : flow_find_field(finder->flow, at, path);
}

/* Bases and nameless members add nothing to a path, just as in the source. */
static struct access_holder holder_from(const struct field_path *path, int first, GString *field)
{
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
	return holder;
}

static void free_string(void *string)
{
	g_string_free(string, true);
}

void site_finder_answer(struct site_finder *finder, uint64_t address, GByteArray *reply)
{
	g_autoptr(GPtrArray) fields = g_ptr_array_new_with_free_func(free_string);
	struct access_holder holders[ACCESS_MAX_HOLDERS];
	struct access_type site = { .holders = holders };
	struct field_path path = { 0 };
	struct op op;

	site.outcome = site_finder_find(finder, address, &op, &path);
	site.size = op.size;
	for (int i = 0; site.outcome == TYPING_TYPED && i < path.depth; i++) {
		GString *field = g_string_new("");

		g_ptr_array_add(fields, field);
		holders[site.holder_count++] = holder_from(&path, i, field);
	}
	if (site.outcome == TYPING_TYPED && path.leaf && !path.depth)
		holders[site.holder_count++] =
			(struct access_holder){ .type = path.leaf->name, .field = "" };
	access_types_put(reply, &site);
}
