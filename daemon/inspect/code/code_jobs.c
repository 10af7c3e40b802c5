/* The jobs that give instructions' source lines and inlined calls, alone or with a listing. */
#include "inspect/code/disassemble.h"
#include "inspect/code/lines.h"
#include "inspect/machine/decoder.h"
#include "ipc/offset_list.h"

int lines_job(struct job *job, struct elf_file *file)
{
	g_autoptr(GArray) offsets = offset_list_read(&job->arguments);
	g_autoptr(GByteArray) reply = g_byte_array_new();

	lines_write(job, file, offsets, reply);
	return elf_file_reply(job, file, reply->data, reply->len);
}

int listing_job(struct job *job, struct elf_file *file)
{
	g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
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
	if (file->kept && code.left < size)
		return error_set(&job->error, ENODATA,
				 "the cache's copy of this function is damaged; delete the state "
				 "directory's objects folder, and run the program again");
	listing = listing_create(machine, address);
	result = disassemble(job, listing, code.at, MIN(code.left, size));
	if (result < 0)
		return result;
	for (size_t i = 0; i < listing->count; i++)
		g_array_append_vals(offsets, &(uint64_t){ offset + listing->instructions[i].start },
				    1);
	listing_write(listing, reply);
	lines_write(job, file, offsets, reply);
	return elf_file_reply(job, file, reply->data, reply->len);
}
