#include <sys/stat.h>

#include "common/containers.h"
#include "inspect/code/disassemble.h"
#include "inspect/code/source_lines.h"
#include "inspect/job/debug_info.h"
#include "inspect/machine/decoder.h"
#include "ipc/offset_list.h"
#include "tables/elf_identity.h"

/* Which envelope holds `debug`, since elf_file_open_debug() does not say; 0 if none. */
static unsigned int envelope_holding(struct job *job, const struct elf_file *debug)
{
	struct stat wanted, found;

	for (unsigned int i = 1; i < PACKET_MAX_FDS && fstat(debug->fd, &wanted) == 0; i++) {
		AUTO_FD int file = job_open(job, i);

		if (fstat(file, &found) == 0 && found.st_dev == wanted.st_dev &&
		    found.st_ino == wanted.st_ino)
			return i;
	}
	return 0;
}

static void survey_shared(const struct elf_file *file, struct elf_survey *survey)
{
	struct wire link;
	GElf_Shdr header;

	if (!file || !elf_file_section(file, ".gnu_debugaltlink", &header))
		return;
	link = elf_file_section_bytes(file, &header);
	g_strlcpy(survey->shared_path, wire_string(&link), sizeof(survey->shared_path));
	for (size_t i = 0; i < MIN(link.left, BUILD_ID_TEXT_SIZE / 2); i++)
		g_snprintf(&survey->shared_build_id[i * 2], 3, "%02x", link.at[i]);
}

int survey_job(struct job *job)
{
	AUTO(elf_file) *file = NULL;
	AUTO(elf_file) *debug = NULL;
	struct elf_survey survey = { 0 };
	int result = elf_file_open(job, &file);
	GElf_Shdr text;

	if (result < 0)
		return result;
	debug = elf_file_open_debug(job, file);
	if (debug)
		survey.debug_envelope = envelope_holding(job, debug);
	if (elf_file_section(file, ".text", &text))
		survey.text_offset = text.sh_offset;
	survey.has_dwarf = debug_info_is_in(file) || debug_info_is_in(debug);
	survey_shared(debug_info_is_in(file) ? file : debug, &survey);
	return elf_file_reply(job, file, &survey, sizeof(survey));
}

/* Ends `reply` with the lines of these addresses, and sends it. */
static int reply_with_lines(struct job *job, const struct elf_file *file, const GArray *addresses,
			    GByteArray *reply)
{
	AUTO(debug_info) *debug = debug_info_open(job, file);
	AUTO(line_writer) *writer = line_writer_create();

	source_lines_write(debug ? debug->dwarf : NULL, addresses, writer);
	line_writer_finish(writer, reply);
	return elf_file_reply(job, file, reply->data, reply->len);
}

int lines_job(struct job *job)
{
	g_autoptr(GByteArray) reply = g_byte_array_new();
	g_autoptr(GArray) places = NULL;
	AUTO(elf_file) *file = NULL;
	int result = elf_file_open(job, &file);

	if (result < 0)
		return result;
	places = offset_list_read(&job->arguments);
	STRUCTS_FOR_EACH(uint64_t, place, i, places)
		if (!elf_file_address(file, *place, place))
			*place = 0;
	return reply_with_lines(job, file, places, reply);
}

static int read_function(struct job *job, const struct elf_file *file, struct listing **listing)
{
	g_autoptr(GArray) starts = NULL;
	uint64_t offset, size, address;
	int machine = machine_of_elf(file->header.e_machine);
	struct wire code;

	if (job_read_arguments(job, &offset, sizeof(offset)) < 0 ||
	    job_read_arguments(job, &size, sizeof(size)) < 0)
		return -EBADMSG;
	if (machine < 0)
		return error_set(&job->error, ENOTSUP, "its code is neither x86-64 nor arm64");
	if (!elf_file_address(file, offset, &address))
		return error_set(&job->error, ERANGE, "it has no code at that offset");
	code = elf_file_bytes(file, address);
	starts = offset_list_read(&job->arguments);
	*listing = listing_create(machine, address);
	return disassemble(*listing, code.at, MIN(code.left, size), starts, &job->error);
}

int listing_job(struct job *job)
{
	g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GByteArray) reply = g_byte_array_new();
	AUTO(listing) *listing = NULL;
	AUTO(elf_file) *file = NULL;
	int result = elf_file_open(job, &file);

	if (result == 0)
		result = read_function(job, file, &listing);
	if (result != 0)
		return result;
	for (size_t i = 0; i < listing->count; i++) {
		uint64_t address = listing->address + listing->instructions[i].start;

		g_array_append_val(addresses, address);
	}
	listing_write(listing, reply);
	return reply_with_lines(job, file, addresses, reply);
}
