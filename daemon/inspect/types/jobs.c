#include "inspect/job/debug_info.h"
#include "inspect/types/accesses.h"
#include "inspect/types/layout.h"
#include "ipc/offset_list.h"

int types_job(struct job *job)
{
	g_autoptr(GByteArray) reply = g_byte_array_new();
	g_autoptr(GArray) offsets = NULL;
	AUTO(elf_file) *file = NULL;
	AUTO(debug_info) *debug = NULL;
	AUTO(program) *program = NULL;
	struct site_finder finder = { 0 };
	int result = elf_file_open(job, &file);

	if (result < 0)
		return result;
	offsets = offset_list_read(&job->arguments);
	debug = debug_info_open(job, file);
	finder.program = program = debug ? program_create(file, debug->dwarf) : NULL;
	for (guint i = 0; i < offsets->len; i++) {
		struct access_type unknown = { .outcome = debug ? TYPING_UNDECODED
								: TYPING_NO_DEBUG_INFO };
		uint64_t address;

		if (program &&
		    elf_file_address(file, g_array_index(offsets, uint64_t, i), &address))
			site_finder_answer(&finder, address, reply);
		else
			access_types_put(reply, &unknown);
	}
	site_finder_clear(&finder);
	return elf_file_reply(job, file, reply->data, reply->len);
}

static struct type *find_by_site(struct program *program, uint64_t offset, uint64_t fingerprint)
{
	struct site_finder finder = { .program = program };
	struct type *found = NULL;
	struct field_path path;
	uint64_t address;
	struct op op;

	if (offset && elf_file_address(program->file, offset, &address) &&
	    site_finder_find(&finder, address, &op, &path) == TYPING_TYPED)
		for (int i = 0; i < path.depth; i++)
			if (path.steps[i].record->fingerprint == fingerprint)
				found = path.steps[i].record;
	site_finder_clear(&finder);
	return found;
}

int layout_job(struct job *job)
{
	g_autoptr(GByteArray) reply = g_byte_array_new();
	AUTO(elf_file) *file = NULL;
	AUTO(debug_info) *debug = NULL;
	AUTO(program) *program = NULL;
	struct type *type = NULL;
	int result = elf_file_open(job, &file);
	const char *name = wire_string(&job->arguments);
	uint64_t fingerprint = wire_varint(&job->arguments);
	uint64_t offset = wire_varint(&job->arguments);

	if (result < 0)
		return result;
	debug = debug_info_open(job, file);
	program = debug ? program_create(file, debug->dwarf) : NULL;
	if (program)
		type = find_by_site(program, offset, fingerprint)
			       ?: layout_find(program, name, fingerprint);
	if (type)
		layout_write(program, type, reply);
	return elf_file_reply(job, file, reply->data, reply->len);
}
