#include "server/rpc.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/spelling.h"

#define CHUNK_BYTES (45 << 10)

static const struct method methods[] = {
#define REPORT(name, base) { #name, PARAMS_##name, ANYONE, .report = name##_report },
#define ACTION(name, base, callers) { #name, PARAMS_##name, callers, .action = serve_##name },
#include "common/protocol/tables.def"
};

static const struct method *find_method(const char *name, struct error *error)
{
	struct spelling guess = { .typed = name };

	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
		if (g_str_equal(methods[i].name, name))
			return &methods[i];
		spelling_consider(&guess, methods[i].name);
	}
	error_format(error, "there is no method '%.100s': %s", name,
		     spelling_advice(&guess, "", "see the protocol's schema"));
	return NULL;
}

static const struct param *find_param(const struct method *method, struct spelling *guess)
{
	for (const struct param *param = NULL; (param = params_next(method->params, param));) {
		if (g_str_equal(param->name, guess->typed))
			return param;
		spelling_consider(guess, param->name);
	}
	return NULL;
}

static bool has_type(json_object *value, json_type type)
{
	if (json_object_is_type(value, json_type_int) && type == json_type_double)
		return true;
	return !value || (json_object_is_type(value, type) && !json_holds_nul(value));
}

/* Refuses a parameter that is unknown or of the wrong type. A null counts as absent. */
static int check_params(const struct method *method, json_object *params, struct error *error)
{
	json_object_object_foreach(params, name, value) {
		struct spelling guess = { .typed = name };
		const struct param *param = find_param(method, &guess);

		if (!param)
			return error_set(error, EINVAL, "%s has no parameter '%.100s': %s",
					 method->name, name,
					 spelling_advice(&guess, "", "see the protocol's schema"));
		if (!has_type(value, param->type))
			return error_set(error, EINVAL, "%s: the value must be of type %s", name,
					 json_type_to_name(param->type));
	}
	return 0;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

static int parse_json(const char *line, size_t length, json_object **parsed, struct error *error)
{
	g_autoptr(json_tokener) tokener = json_tokener_new_ex(RPC_MAX_DEPTH);
	g_autofree char *text = g_strndup(line, length);
	enum json_tokener_error failure;

	if (!g_utf8_validate_len(line, length, NULL)) {
		error_format(error, "the request is not UTF-8 text");
		return RPC_NOT_JSON;
	}
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	*parsed = json_tokener_parse_ex(tokener, text, length + 1);
	failure = json_tokener_get_error(tokener);
	if (failure == json_tokener_error_depth) {
		error_format(error, "the request is nested more than %d deep", RPC_MAX_DEPTH);
		return RPC_BAD_REQUEST;
	}
	if (failure == json_tokener_success)
		return 0;
	error_format(error, "the request is not JSON: %s", json_tokener_error_desc(failure));
	return RPC_NOT_JSON;
}

static bool is_id(json_object *id)
{
	if (json_object_is_type(id, json_type_double))
		return isfinite(json_object_get_double(id));
	return !id || json_object_is_type(id, json_type_int) ||
	       json_object_is_type(id, json_type_string);
}

static bool has_whole_text(json_object *message, const char *key)
{
	return json_get_text(message, key) && !json_holds_nul(json_get(message, key));
}

static const char *find_fault(json_object *message)
{
	if (json_object_is_type(message, json_type_array))
		return "batches are not supported: send one request a line";
	if (!json_object_is_type(message, json_type_object))
		return "a request is a JSON object";
	if (!is_id(json_get(message, "id")))
		return "\"id\" must be a string or a number";
	if (!has_whole_text(message, "jsonrpc") ||
	    !g_str_equal(json_get_text(message, "jsonrpc"), "2.0"))
		return "a request must have \"jsonrpc\": \"2.0\"";
	return has_whole_text(message, "method") ? NULL
						 : "a request must have a \"method\", as a string";
}

static int take_params(json_object *params, struct rpc_request *request, struct error *error)
{
	if (!params || (json_object_is_type(params, json_type_array) && !json_length(params)))
		return 0;
	if (!json_object_is_type(params, json_type_object)) {
		error_format(error, "\"params\" must be an object: parameters go by name");
		return RPC_BAD_PARAMS;
	}
	request->params = json_object_get(params);
	return check_params(request->method, params, error) < 0 ? RPC_BAD_PARAMS : 0;
}

int rpc_parse(const char *line, size_t length, struct rpc_request *request, struct error *error)
{
	g_autoptr(json_object) message = NULL;
	int code = parse_json(line, length, &message, error);
	const char *fault = code ? NULL : find_fault(message);
	json_object *id = NULL;

	*request = (struct rpc_request){ 0 };
	if (json_object_object_get_ex(message, "id", &id) || code || fault)
		request->id = g_strdup(is_id(id) ? json_line(id) : "null");
	if (fault)
		error_format(error, "%s", fault);
	if (code || fault)
		return code ?: RPC_BAD_REQUEST;
	request->method = find_method(json_get_text(message, "method"), error);
	return request->method ? take_params(json_get(message, "params"), request, error)
			       : RPC_NO_METHOD;
}

void rpc_request_clear(struct rpc_request *request)
{
	g_clear_pointer(&request->params, json_object_put);
	g_clear_pointer(&request->id, g_free);
}

int rpc_error_for(int failure)
{
	return failure == -EINVAL  ? RPC_BAD_PARAMS
	       : failure == -EPERM ? RPC_NOT_PERMITTED
				   : RPC_FAILED;
}

static GString *reply(const char *id, const char *member, json_object *value)
{
	GString *line;

	if (!id)
		return NULL;
	line = g_string_new(NULL);
	g_string_printf(line, "{\"jsonrpc\":\"2.0\",\"id\":%s,\"%s\":", id, member);
	g_string_append(line, json_line(value));
	return g_string_append(line, "}\n");
}

GString *rpc_result(const char *id, json_object *result)
{
	return reply(id, "result", result);
}

GString *rpc_failure(const char *id, int code, const char *message)
{
	g_autoptr(json_object) failure = json_object_new_object();

	json_set_int(failure, "code", code);
	json_set_text(failure, "message", message);
	return reply(id, "error", failure);
}

GString *rpc_progress(const char *id, const char *method, json_object *params)
{
	GString *line;

	if (!id)
		return NULL;
	line = g_string_new(NULL);
	json_object_object_add(params, "id", json_tokener_parse(id));
	g_string_printf(line, "{\"jsonrpc\":\"2.0\",\"method\":\"%s\",\"params\":%s}\n", method,
			json_line(params));
	return line;
}

GString *rpc_chunks(const char *id, const GString *file)
{
	GString *lines = g_string_new(NULL);

	for (size_t at = 0; at < file->len; at += CHUNK_BYTES) {
		g_autofree char *data = g_base64_encode((const guchar *)file->str + at,
							MIN(CHUNK_BYTES, file->len - at));

		g_string_append_printf(lines,
				       "{\"jsonrpc\":\"2.0\",\"method\":\"chunk\",\"params\":{"
				       "\"id\":%s,\"data\":\"%s\"}}\n",
				       id, data);
	}
	return lines;
}
