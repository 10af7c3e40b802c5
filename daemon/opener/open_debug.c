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

static GPtrArray *candidate_paths(const char *binary, const struct find_debug_message *request)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *folder = g_path_get_dirname(binary);
	const char *link = request->debug_link;

	if (strlen(request->build_id) > 2)
		g_ptr_array_add(paths, g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug",
						       request->build_id, request->build_id + 2));
	if (*link) {
		g_ptr_array_add(paths, g_build_filename(folder, link, NULL));
		g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, NULL));
		g_ptr_array_add(paths, g_build_filename(DEBUG_ROOT, folder, link, NULL));
	}
	return paths;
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

size_t open_debug(int proc, const struct sampled_thread *by, const struct debug_search *search,
		  const struct find_debug_message *request, int files[MAX_DEBUG_CANDIDATES])
{
	g_autoptr(GPtrArray) paths = candidate_paths(search->path, request);
	const int roots[] = { search->root, -1 };
	struct stat found[MAX_DEBUG_CANDIDATES];
	size_t count = 0;

	for (size_t i = search->root < 0; i < G_N_ELEMENTS(roots); i++) {
		ARRAY_FOR_EACH(const char, path, j, paths) {
			struct stat status;
			AUTO_FD int file =
				target_open_as_user(proc, by, roots[i], path, 0, &status);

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
