#include "server/methods.h"

#include <string.h>

#include "common/spelling.h"
#include "export/export.h"
#include "query/named_moments.h"
#include "reports/reports.h"

static const struct method methods[] = {
#define REPORT(name, base) { #name, PARAMS_##name, ANYONE, .report = name##_report },
#define ACTION(name, base, callers) { #name, PARAMS_##name, callers, .action = serve_##name },
#include "common/protocol/tables.def"
};

const struct method *methods_find(const char *name, struct error *error)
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

int methods_check_params(const struct method *method, json_object *params, struct error *error)
{
	if (!params)
		return 0;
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
