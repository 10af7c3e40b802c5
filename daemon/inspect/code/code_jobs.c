/*
 * The jobs that give instructions' source lines and inlined calls, alone or with a listing.
 * Each unit, function and inlined call marks the addresses that its ranges hold, inner ones last.
 * That is one pass over the units that matter, and needs no .debug_aranges, which clang omits.
 */
#include <dwarf.h>

#include "common/containers.h"
#include "inspect/code/disassemble.h"
#include "inspect/job/elf_file.h"
#include "inspect/machine/decoder.h"
#include "ipc/offset_list.h"

#define MAX_NESTING 256

/* The function, perhaps inlined, in whose source an instruction lies. */
struct frame {
	const char *function;
	uint32_t caller; /* from line_writer_place(); 0 unless it was inlined */
	unsigned int depth;
};

struct finder {
	struct line_writer *writer;
	const GArray *addresses; /* sorted */
	struct frame *frames; /* these two have an entry for each address */
	uint32_t *places;

	Dwarf_Die unit;
	uint64_t discarded_end;
};

/* Goes through the wanted addresses that lie in the ranges of a DIE. */
struct coverage {
	Dwarf_Die *die;
	ptrdiff_t next_range;
	Dwarf_Addr base;
	size_t at, end;
};

/* Linkers move the code that they discard to one of these addresses. */
static bool is_discarded(Dwarf_Addr start)
{
	return start <= 1;
}

static bool coverage_next(struct finder *finder, struct coverage *coverage, size_t *index)
{
	while (coverage->at >= coverage->end) {
		Dwarf_Addr start, end;

		coverage->next_range = dwarf_ranges(coverage->die, coverage->next_range,
						    &coverage->base, &start, &end);
		if (coverage->next_range <= 0)
			return false;
		if (is_discarded(start)) {
			finder->discarded_end = MAX(finder->discarded_end, end);
			continue;
		}
		coverage->at = offset_list_search(finder->addresses, start);
		coverage->end = offset_list_search(finder->addresses, end);
	}
	*index = coverage->at++;
	return true;
}

static uint32_t add_place(struct finder *finder, const char *file, uint64_t line,
			  const struct frame *frame)
{
	g_autofree char *path = NULL;

	if (file && *file) {
		Dwarf_Attribute attribute;
		const char *folder =
			dwarf_formstring(dwarf_attr(&finder->unit, DW_AT_comp_dir, &attribute));

		if (*file == '/' || (folder && *folder == '/'))
			path = g_canonicalize_filename(file, *file == '/' ? "/" : folder);
		else if (folder && !g_str_has_prefix(file, folder))
			path = g_build_filename(folder, file, NULL);
		else
			path = g_strdup(file);
	}
	if (!path && !frame->function && !frame->caller)
		return 0;
	return line_writer_place(finder->writer, path, path ? MIN(line, UINT32_MAX) : 0,
				 frame->function, frame->caller);
}

static uint32_t add_call_site(struct finder *finder, Dwarf_Die *call, const struct frame *outer)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index, line = 0;
	const char *file = NULL;
	Dwarf_Files *files;

	dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &index) &&
	    !dwarf_getsrcfiles(&finder->unit, &files, NULL))
		file = dwarf_filesrc(files, index, NULL, NULL);
	return add_place(finder, file, line, outer);
}

/* Makes `frame` that of a function or an inlined call, and gives it to the addresses inside. */
static void enter_function(struct finder *finder, Dwarf_Die *die, struct frame *frame)
{
	struct coverage coverage = { .die = die };
	struct frame inner = { 0 };
	size_t index;

	if (!coverage_next(finder, &coverage, &index))
		return;
	/* Past the limit, the outer frames are dropped. */
	if (dwarf_tag(die) == DW_TAG_inlined_subroutine && frame->depth < LINE_MAX_INLINE_DEPTH) {
		inner.caller = add_call_site(finder, die, frame);
		inner.depth = frame->depth + 1;
	}
	inner.function = dwarf_diename(die);
	*frame = inner;
	do
		finder->frames[index] = inner;
	while (coverage_next(finder, &coverage, &index));
}

static void visit_children(struct finder *finder, Dwarf_Die *parent, const struct frame *outer,
			   int nesting)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		struct frame frame = *outer;
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
			enter_function(finder, &die, &frame);
		visit_children(finder, &die, &frame, nesting + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void visit_unit(struct finder *finder)
{
	struct coverage coverage = { .die = &finder->unit };
	size_t index;

	finder->discarded_end = 0;
	if (!coverage_next(finder, &coverage, &index))
		return;
	visit_children(finder, &finder->unit, &(struct frame){ 0 }, 0);
	do {
		uint64_t address = g_array_index(finder->addresses, uint64_t, index);
		Dwarf_Line *row = dwarf_getsrc_die(&finder->unit, address);
		int line = 0;

		/* Rows of discarded code lie at low addresses, mixed with the real ones. */
		if (!row || address <= finder->discarded_end || finder->places[index])
			continue;
		dwarf_lineno(row, &line);
		finder->places[index] =
			add_place(finder, line > 0 ? dwarf_linesrc(row, NULL, NULL) : NULL, line,
				  &finder->frames[index]);
	} while (coverage_next(finder, &coverage, &index));
}

/* Appends a table with an entry for each address, in any order. `dwarf` may be NULL. */
static void write_lines(Dwarf *dwarf, const GArray *addresses, GByteArray *reply)
{
	g_autoptr(GArray) sorted = g_array_copy((GArray *)addresses);
	g_autofree struct frame *frames = g_new0(struct frame, addresses->len);
	g_autofree uint32_t *places = g_new0(uint32_t, addresses->len);
	struct finder finder = { line_writer_create(), sorted, frames, .places = places };
	Dwarf_CU *unit = NULL;
	uint8_t type;

	offset_list_sort(sorted);
	while (dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, &type, &finder.unit, NULL))
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			visit_unit(&finder);
	STRUCTS_FOR_EACH(uint64_t, address, i, addresses)
		line_writer_add(finder.writer, places[offset_list_search(sorted, *address)]);
	line_writer_finish(finder.writer, reply);
}

int lines_job(struct job *job, struct elf_file *file)
{
	g_autoptr(GArray) places = offset_list_read(&job->arguments);
	g_autoptr(GByteArray) reply = g_byte_array_new();

	STRUCTS_FOR_EACH(uint64_t, place, i, places)
		if (!elf_file_address(file, *place, place))
			*place = 0;
	write_lines(elf_file_find_dwarf(job, file), places, reply);
	return elf_file_reply(job, file, reply->data, reply->len);
}

int listing_job(struct job *job, struct elf_file *file)
{
	g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GByteArray) reply = g_byte_array_new();
	int machine = machine_of_elf(file->header.e_machine);
	AUTO(listing) *listing = NULL;
	uint64_t offset, size, address;
	struct wire code;
	int result;

	if (job_read_arguments(job, &offset, sizeof(offset)) < 0 ||
	    job_read_arguments(job, &size, sizeof(size)) < 0)
		return -EBADMSG;
	if (machine < 0)
		return error_set(&job->error, ENOTSUP, "its code is neither x86-64 nor arm64");
	if (!elf_file_address(file, offset, &address))
		return error_set(&job->error, ERANGE, "it has no code at that offset");
	code = elf_file_bytes(file, address);
	listing = listing_create(machine, address);
	result = disassemble(job, listing, code.at, MIN(code.left, size));
	if (result < 0)
		return result;
	for (size_t i = 0; i < listing->count; i++)
		g_array_append_vals(addresses,
				    &(uint64_t){ address + listing->instructions[i].start }, 1);
	listing_write(listing, reply);
	write_lines(elf_file_find_dwarf(job, file), addresses, reply);
	return elf_file_reply(job, file, reply->data, reply->len);
}
