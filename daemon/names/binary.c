#include "names/binary.h"

#include <fcntl.h>
#include <string.h>

#include "common/clock.h"
#include "common/paths.h"
#include "objects/cache_policy.h"
#include "objects/fetcher.h"

#define NOT_FETCHED "; debuginfod has not sent it, and the log says if it was too large"
#define DEBUG_SEARCH_PATIENCE (5 * NS_PER_S)
#define HELD_FOR_A_FETCH (10 * NS_PER_S)
#define RESTORE_AFTER (4 * NS_PER_S)
#define MAX_RESTORE_DOUBLINGS 5
#define READ_AGAIN_AFTER (600 * NS_PER_S)

static void enter(struct binary *binary, enum binary_state state)
{
	binary->state = state;
	binary->state_since = clock_monotonic();
}

static bool lacks_names(const struct binary *binary)
{
	return binary->table && symbol_table_lacks_names(binary->table);
}

/* Each time takes longer, so that tables which never all fit cost little. */
static bool is_due_for_names(const struct binary *binary, int64_t now)
{
	return lacks_names(binary) && now >= binary->restore_at;
}

static void finish(struct binary *binary, const char *failure)
{
	fd_close(&binary->envelope);
	g_free(binary->failure);
	binary->failure = g_strdup(failure);
	enter(binary, BINARY_DONE);
	binary->version++;
	++*binary->generation;
}

static void on_symbols(void *context, GByteArray *reply, const char *failure)
{
	struct binary *binary = context;
	struct symbol_table *table = NULL;

	binary->job = NULL;
	if (reply && symbol_table_shelve(binary->context->shelf, reply, &table) == -ENOSPC)
		failure = "there is no room for its symbols; raise --max-disk";
	if (table && table == binary->table && !binary->failure) {
		/* It at most brings back what the shelf dropped, so the names given so far stand.
		 */
		symbol_table_destroy(table);
		enter(binary, BINARY_DONE);
		++*binary->generation;
		return;
	}
	if (table) {
		g_clear_pointer(&binary->table, symbol_table_destroy);
		binary->table = table;
	}
	finish(binary, table ? NULL : failure ?: "its symbols are malformed");
}

static bool has_every_name(const struct binary *binary)
{
	return binary->table && symbol_table_origin(binary->table) >= SYMBOLS_SYMTAB;
}

static void read_symbols(struct binary *binary, const int *debug_files, size_t count)
{
	struct object_offer files = { .envelopes = { binary->envelope },
				      .count = 1,
				      .stamp = binary->stamp };
	bool restores = is_due_for_names(binary, clock_monotonic());

	if (restores)
		binary->restore_at =
			clock_monotonic() +
			(RESTORE_AFTER << MIN(binary->restores, MAX_RESTORE_DOUBLINGS));
	binary->restores += restores;
	memcpy(files.digest, binary->identity.digest, sizeof(files.digest));
	for (size_t i = 0; i < count && files.count < PACKET_MAX_FDS; i++)
		files.envelopes[files.count++] = debug_files[i];
	if (binary->file)
		cache_policy_hold(binary->context->cache_policy, &files);
	/* It was read before, and no debug file can add to that. */
	if (binary->table && (!count || has_every_name(binary)) && !restores) {
		enter(binary, BINARY_DONE);
	} else {
		struct packet_out job = { INSPECT_SYMBOLS, &files.stamp, sizeof(files.stamp),
					  files.envelopes, files.count };

		enter(binary, BINARY_READING);
		binary->job = jobs_start(binary->context->jobs, &job, on_symbols, binary);
	}
	fd_close(&binary->envelope);
}

/* As fetcher_find(). If that starts a fetch, the binary is kept open for when it ends. */
static int ask_fetcher(struct binary *binary)
{
	int fetched = fetcher_find(binary->context->fetcher, binary->identity.build_id);

	if (fetched == -EINPROGRESS && !binary->fetching_since) {
		binary->fetching_since = clock_monotonic();
		binary->held = fcntl(binary->envelope, F_DUPFD_CLOEXEC, 0);
	}
	return fetched;
}

void binary_take_debug_files(struct binary *binary, const int *envelopes, size_t count)
{
	AUTO_FD int fetched = -1;

	if (binary->state != BINARY_SEEKING_DEBUG)
		return;
	if (!count && binary->file && !binary->identity.has_symtab)
		fetched = ask_fetcher(binary);
	if (fetched >= 0)
		read_symbols(binary, &fetched, 1);
	else
		read_symbols(binary, envelopes, count);
}

static void on_identity(void *context, GByteArray *reply, const char *failure)
{
	struct binary *binary = context;
	struct find_debug_message request = { .id = binary->file };
	struct elf_identity identity;
	bool known = reply && elf_identity_parse(reply->data, reply->len, &identity);
	bool seeks = known && binary->file && !(identity.has_symtab && identity.has_dwarf);

	binary->job = NULL;
	if (seeks) {
		memcpy(request.build_id, identity.build_id, sizeof(request.build_id));
		memcpy(request.debug_link, identity.debug_link, sizeof(request.debug_link));
	}
	if (binary->file)
		link_send(binary->context->opener, MESSAGE_FIND_DEBUG, &request, sizeof(request));
	if (!known) {
		finish(binary, failure ?: "its headers are malformed");
		return;
	}
	binary->identity = identity;
	enter(binary, BINARY_SEEKING_DEBUG);
	if (!seeks)
		binary_take_debug_files(binary, NULL, 0);
}

void binary_read(struct binary *binary, uint64_t file, struct file_stamp stamp, int envelope)
{
	struct packet_out job = { INSPECT_IDENTITY, &stamp, sizeof(stamp), &envelope, 1 };

	binary->file = file;
	binary->stamp = stamp;
	binary->envelope = envelope;
	enter(binary, BINARY_IDENTIFYING);
	binary->job = jobs_start(binary->context->jobs, &job, on_identity, binary);
}

struct binary *binary_create(const struct resolver_context *context, uint64_t *generation)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->context = context;
	binary->generation = generation;
	binary->envelope = -1;
	binary->held = -1;
	return binary;
}

void binary_destroy(struct binary *binary)
{
	jobs_cancel(&binary->job);
	fd_close(&binary->held);
	fd_close(&binary->envelope);
	g_clear_pointer(&binary->table, symbol_table_destroy);
	g_free(binary->failure);
	g_free(binary);
}

bool binary_wants_reading(const struct binary *binary, int64_t now)
{
	if (binary->state != BINARY_DONE)
		return binary->state == BINARY_UNREAD;
	if (is_due_for_names(binary, now))
		return true;
	if (binary->table && !binary->failure &&
	    cache_policy_wants(binary->context->cache_policy, binary->identity.digest))
		return true;
	return !has_every_name(binary) && now - binary->state_since > READ_AGAIN_AFTER;
}

static void check_fetch(struct binary *binary, int64_t now)
{
	AUTO_FD int fetched = fetcher_find(binary->context->fetcher, binary->identity.build_id);

	if (fetched == -EINPROGRESS)
		return;
	binary->fetching_since = 0;
	if (fetched >= 0 && binary->held >= 0) {
		binary->envelope = fd_steal(&binary->held);
		read_symbols(binary, &fetched, 1);
	} else if (fetched >= 0) {
		binary->state_since = now - READ_AGAIN_AFTER - 1;
	}
}

/* A debug file that has just been installed is read without waiting for READ_AGAIN_AFTER. */
static void check_installed(struct binary *binary, int64_t now)
{
	g_autofree char *path = paths_by_build_id(binary->identity.build_id, ".debug");
	bool installed = access(path, F_OK) == 0;

	if (installed && !binary->debug_installed)
		binary->state_since = now - READ_AGAIN_AFTER - 1;
	binary->debug_installed = installed;
}

void binary_tick(struct binary *binary, int64_t now)
{
	if (binary->state == BINARY_DONE && binary->file && !has_every_name(binary))
		check_installed(binary, now);
	if (binary->fetching_since && binary->state == BINARY_DONE)
		check_fetch(binary, now);
	if (!binary->fetching_since || now - binary->fetching_since > HELD_FOR_A_FETCH)
		fd_close(&binary->held);
	if (binary->state == BINARY_SEEKING_DEBUG &&
	    now - binary->state_since > DEBUG_SEARCH_PATIENCE)
		binary_take_debug_files(binary, NULL, 0);
}

bool binary_awaits_fetch(const struct binary *binary, int64_t now)
{
	if (lacks_names(binary))
		return true;
	return binary->context->fetcher && !has_every_name(binary) &&
	       (binary->fetching_since || binary->state != BINARY_DONE ||
		binary_wants_reading(binary, now));
}

char *binary_advice(const struct binary *binary, const char *path)
{
	g_autofree char *debug_file = paths_by_build_id(binary->identity.build_id, ".debug");

	if (!binary->table)
		return g_strdup_printf("it could not be read: %s", binary->failure);
	if (has_every_name(binary))
		return NULL;
	if (!binary->identity.build_id[0])
		return g_strdup("it is stripped and has no build id: build it with its symbols");
	if (paths_is_packaged(path))
		return g_strdup_printf(
			"it is stripped: install its package's debug symbols (-dbgsym, "
			"-dbg or -debuginfo)%s",
			binary->context->fetcher ? NOT_FETCHED : ", or set debuginfod");
	return g_strdup_printf("it is stripped: install its debug file as %s%s", debug_file,
			       binary->context->fetcher ? NOT_FETCHED : "");
}
