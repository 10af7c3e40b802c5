#include "inspect/job/debug_info.h"

#include <elfutils/libdwelf.h>
#include <string.h>

bool debug_info_is_in(const struct elf_file *file)
{
	GElf_Shdr header;

	return file && (elf_file_section(file, ".debug_info", &header) ||
			elf_file_section(file, ".zdebug_info", &header));
}

static Dwarf *open_dwarf(const struct elf_file *file)
{
	return debug_info_is_in(file) ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
}

static void attach_shared(struct job *job, struct debug_info *info)
{
	const void *wanted;
	const char *path;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &path, &wanted);

	for (unsigned int i = 1; size > 0 && i < PACKET_MAX_FDS && !info->shared_file; i++) {
		int fd = job_open(job, i);
		AUTO(elf_file) *file = fd < 0 ? NULL : elf_file_from_fd(fd);
		struct wire id = file ? elf_file_build_id(file) : wire_over(NULL, 0);

		if (id.left == (size_t)size && !memcmp(id.at, wanted, size))
			info->shared_file = g_steal_pointer(&file);
	}
	info->shared = open_dwarf(info->shared_file);
	if (info->shared)
		dwarf_setalt(info->dwarf, info->shared);
}

struct debug_info *debug_info_open(struct job *job, const struct elf_file *file)
{
	AUTO(debug_info) *info = g_new0(struct debug_info, 1);

	info->dwarf = open_dwarf(file);
	if (!info->dwarf) {
		info->debug_file = elf_file_open_debug(job, file);
		info->dwarf = open_dwarf(info->debug_file);
	}
	if (!info->dwarf)
		return NULL;
	attach_shared(job, info);
	return g_steal_pointer(&info);
}

void debug_info_destroy(struct debug_info *info)
{
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	g_clear_pointer(&info->debug_file, elf_file_destroy);
	g_clear_pointer(&info->shared_file, elf_file_destroy);
	g_free(info);
}
