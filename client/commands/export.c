#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/connection.h"
#include "client/report.h"
#include "common/cleanup.h"

static bool write_all(int fd, const GString *contents)
{
	for (size_t done = 0; done < contents->len;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, contents->str + done, contents->len - done));

		if (written < 0)
			return false;
		done += written;
	}
	return true;
}

static bool replace(const char *path, const struct stat *old, const GString *contents)
{
	g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
	AUTO_FD int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
	int saved;

	if (fd < 0)
		return false;
	if ((!old || !fchmod(fd, old->st_mode & 0777)) && write_all(fd, contents) && !fsync(fd) &&
	    !rename(temporary, path))
		return true;
	saved = errno;
	unlink(temporary);
	errno = saved;
	return false;
}

/* Replaces a file in one step, or leaves it as it was. A pipe or device is just written to. */
static int write_whole_file(const char *path, const GString *contents, struct error *error)
{
	g_autofree char *linked = realpath(path, NULL);
	struct stat old;
	bool exists = stat(path, &old) == 0, written;
	sigset_t all, before;

	if (exists && (!S_ISREG(old.st_mode) || g_str_has_prefix(path, "/dev/fd/") ||
		       g_str_equal(path, "/dev/stdout"))) {
		AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);

		written = fd >= 0 && write_all(fd, contents);
	} else {
		/* No signal may leave the temporary file behind. */
		signal(SIGXFSZ, SIG_IGN);
		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, &before);
		written = replace(linked ?: path, exists ? &old : NULL, contents);
		sigprocmask(SIG_SETMASK, &before, NULL);
	}
	if (written)
		return 0;
	error_from_errno(error, "cannot write %s", path);
	return -EIO;
}

static void take_chunk(const json_object *chunk, void *file)
{
	gsize size = 0;
	g_autofree guchar *bytes = g_base64_decode(json_get_text(chunk, "data") ?: "", &size);

	g_string_append_len(file, (const char *)bytes, size);
}

/* Nothing is written until all of it is here. */
static int fetch(const struct invocation *invocation, GString *file, json_object **result,
		 struct error *error)
{
	AUTO_CLOSE struct connection connection = { invocation->socket, take_chunk,
						    .context = file };
	int failure = connection_call(&connection, "export", invocation->params, result, error);

	if (!failure && json_get_int(*result, "bytes") != (int64_t)file->len)
		return error_set(error, EPROTO,
				 "the export came incomplete; is cachemond of another version?");
	return failure;
}

static int run(struct invocation *invocation, struct error *error)
{
	const char *path = json_get_text(invocation->local, "output");
	bool to_stdout = !path || g_str_equal(path, "-");
	g_autoptr(GString) file = g_string_new(NULL);
	g_autoptr(json_object) result = NULL;
	int failure;

	if (to_stdout && invocation->json)
		return error_set(error, EINVAL,
				 "--json describes the file that -o writes; for JSON rows use "
				 "--format jsonl");
	if (to_stdout && isatty(STDOUT_FILENO) &&
	    !g_ascii_strcasecmp(param_get(invocation->params, format) ?: "", "pprof"))
		return error_set(error, EINVAL, "pprof is not text; give -o FILE");
	failure = fetch(invocation, file, &result, error);
	if (!failure && !to_stdout)
		failure = write_whole_file(path, file, error);
	if (failure)
		return failure;
	if (to_stdout)
		fwrite(file->str, 1, file->len, stdout);
	if (invocation->json)
		report_print_json(result);
	else
		report_log_notes(result);
	return 0;
}

static const struct command_option options[] = {
	{ "output", OPTION_TEXT, "FILE", .letter = 'o', .follows = PARAM_NAME(format),
	  .help = "write it here, whole or not at all (default: standard output)" },
	{ 0 },
};

const struct command export_command = {
	.name = "export",
	.summary = "write a profile for another tool",
	.params = PARAMS_export,
	.options = options,
	.details = "perf-script needs sample times, so it exports a recording: --record NAME, or "
		   "your last.\n"
		   "\n"
		   "Examples:\n"
		   "  cachectl export --format pprof --pid 4242 -o app.pprof\n"
		   "  cachectl export --format flamegraph --base old --target new -o change.html\n",
	.run = run,
};
