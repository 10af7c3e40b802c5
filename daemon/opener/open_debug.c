#include "opener/open_debug.h"

#include <elf.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/containers.h"
#include "common/paths.h"
#include "opener/target.h"

bool open_debug_request_is_valid(const struct find_debug_message *request)
{
	size_t id_length = strnlen(request->build_id, sizeof(request->build_id));

	return id_length < sizeof(request->build_id) &&
	       strspn(request->build_id, "0123456789abcdef") == id_length &&
	       strnlen(request->debug_link, sizeof(request->debug_link)) <
		       sizeof(request->debug_link) &&
	       !strchr(request->debug_link, '/');
}

/* Everyone who runs a binary shares its names, so only its owner or root may supply them. */
static bool may_supply_names(int file, const struct stat *status, const struct debug_search *search)
{
	char magic[SELFMAG];

	return (status->st_uid == 0 || status->st_uid == search->owner) &&
	       pread(file, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static bool is_among(const struct stat *status, const struct stat *found, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (found[i].st_dev == status->st_dev && found[i].st_ino == status->st_ino)
			return true;
	return false;
}

size_t open_debug(int proc, const struct debug_search *search,
		  const struct find_debug_message *request, int files[MAX_DEBUG_CANDIDATES])
{
	g_autoptr(GPtrArray) paths =
		paths_of_debug_file(search->path, request->build_id, request->debug_link);
	const int roots[] = { search->root, -1 };
	struct stat found[MAX_DEBUG_CANDIDATES];
	size_t count = 0;

	for (size_t i = search->root < 0; i < G_N_ELEMENTS(roots); i++) {
		ARRAY_FOR_EACH(const char, path, j, paths) {
			struct stat status;
			AUTO_FD int file =
				target_open_as_user(proc, &search->by, roots[i], path, 0, &status);

			if (file < 0 || count == MAX_DEBUG_CANDIDATES ||
			    g_str_equal(path, search->path) || is_among(&status, found, count) ||
			    !may_supply_names(file, &status, search))
				continue;
			found[count] = status;
			files[count++] = fd_steal(&file);
		}
	}
	return count;
}
