#include "tables/file_copy.h"

#include <errno.h>
#include <sys/xattr.h>

#define READABLE_BY_ALL (S_IRUSR | S_IRGRP | S_IROTH)

struct file_facts file_facts_of(int file, const struct stat *status)
{
	bool plain = fgetxattr(file, "system.posix_acl_access", NULL, 0) < 0 &&
		     (errno == ENODATA || errno == ENOTSUP);
	uint32_t mode = status->st_mode & (plain ? READABLE_BY_ALL : S_IRUSR);

	return (struct file_facts){ status->st_size,
				    { status->st_uid, status->st_gid, mode },
				    status->st_mtime };
}

struct file_access file_access_narrow(struct file_access a, struct file_access b)
{
	if (b.mode == READABLE_BY_ALL)
		return a;
	if (a.mode == READABLE_BY_ALL)
		return b;
	a.mode &= a.owner != b.owner ? 0 : a.group != b.group ? b.mode & S_IRUSR : b.mode;
	return a;
}

bool file_access_allows(struct file_access access, uid_t user, const gid_t *groups,
			size_t group_count)
{
	if (user == 0)
		return true;
	if (user == access.owner)
		return access.mode & S_IRUSR;
	for (size_t i = 0; i < group_count; i++)
		if (groups[i] == access.group)
			return access.mode & S_IRGRP;
	return access.mode & S_IROTH;
}
