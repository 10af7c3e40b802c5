#include <unistd.h>

#include "client/connection.h"
#include "client/report.h"
#include "client/whole_file.h"
#include "common/log.h"

static int take_chunk(const char *method G_GNUC_UNUSED, json_object *chunk, void *file,
		      struct error *error G_GNUC_UNUSED)
{
	gsize size = 0;
	g_autofree guchar *bytes = g_base64_decode(json_get_text(chunk, "data") ?: "", &size);

	g_string_append_len(file, (const char *)bytes, size);
	return 0;
}

/* Nothing is written until all of it is here. */
static int fetch(const struct invocation *invocation, GString *file, json_object **result,
		 struct error *error)
{
	AUTO(connection) *connection = NULL;
	int failure = connection_create(invocation->socket, &connection, error);

	if (failure)
		return failure;
	connection_set_handler(connection, take_chunk, file);
	failure = connection_call(connection, "export", invocation->params, result, error);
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
	json_object *notes;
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
		failure = whole_file_write(path, file, error);
	if (failure)
		return failure;
	if (to_stdout)
		fwrite(file->str, 1, file->len, stdout);
	if (invocation->json)
		report_print_json(result);
	notes = invocation->json ? NULL : json_get(result, "notes");
	for (size_t i = 0; i < json_length(notes); i++)
		log_line("%s", json_object_get_string(json_object_array_get_idx(notes, i)));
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
