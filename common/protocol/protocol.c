#include "common/protocol/protocol.h"

/* clang-format off */
#define JSON_TYPE(kind)                                                                \
	_Generic((option_type_##kind)0, bool: json_type_boolean, int64_t: json_type_int, \
		 double: json_type_double, const char *: json_type_string)
/* clang-format on */

static const struct param params[] = {
#define OPTION(owner, name, kind, letter, placeholder, help, ...) \
	{ PARAMS_##owner, #name, OPTION_##kind, JSON_TYPE(kind), letter, placeholder, help },
#include "common/protocol/tables.def"
};

static const enum param_group bases[] = {
#define GROUP(name, base) PARAMS_##base,
#include "common/protocol/tables.def"
};

const struct param *params_next(enum param_group group, const struct param *previous)
{
	const struct param *param = previous ? previous + 1 : params;

	for (group = previous ? previous->group : group;; group = bases[group], param = params) {
		for (; param < params + G_N_ELEMENTS(params); param++)
			if (param->group == group)
				return param;
		if (group == PARAMS_request)
			return NULL;
	}
}

const char *const key_names[] = {
#define KEY(id, name) name,
#include "common/protocol/tables.def"
	NULL
};

const char *const filter_names[] = {
#define FILTER(key, ...) #key,
#include "common/protocol/tables.def"
	NULL
};

const char *const format_names[] = {
#define FORMAT(id, name, features) name,
#include "common/protocol/tables.def"
	NULL
};

const char *key_member(enum key_id key, size_t index)
{
	static const struct {
		enum key_id key;
		const char *name;
	} members[] = {
#define SHARED_MEMBER(key, name) { KEY_##key, #name },
#include "common/protocol/tables.def"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		if (members[i].key == key && index-- == 0)
			return members[i].name;
	return NULL;
}
