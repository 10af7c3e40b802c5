#include "store/disk.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

/* More than a new database needs, with its log. */
#define NEEDED_BYTES (1 << 20)
#define NEEDED_FILES 4

enum disk_state disk_state(void)
{
	struct statvfs disk;

	if (statvfs(".", &disk))
		return DISK_WRITABLE;
	if (disk.f_flag & ST_RDONLY)
		return DISK_READ_ONLY;
	/* A filesystem with no limit reports a total of 0. */
	if ((disk.f_blocks && disk.f_bavail * disk.f_frsize < NEEDED_BYTES) ||
	    (disk.f_files && disk.f_favail < NEEDED_FILES))
		return DISK_FULL;
	return DISK_WRITABLE;
}

bool disk_is_frozen(void)
{
	struct stat log;

	return disk_state() == DISK_READ_ONLY && (stat(STORE_FILE "-wal", &log) || !log.st_size);
}

static uint64_t bytes_under(const char *folder, const char *prefix)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	uint64_t bytes = 0;
	struct stat status;
	const char *name;

	while (listing && (name = g_dir_read_name(listing))) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		if (g_str_has_prefix(name, prefix) && lstat(path, &status) == 0)
			bytes += S_ISDIR(status.st_mode) ? bytes_under(path, "")
							 : (uint64_t)status.st_size;
	}
	return bytes;
}

uint64_t disk_set_aside_bytes(void)
{
	return bytes_under(".", SET_ASIDE_PREFIX);
}

uint64_t disk_used_bytes(void)
{
	return bytes_under(".", "");
}
