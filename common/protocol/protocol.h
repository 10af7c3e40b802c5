/*
 * What cachectl and the daemon agree on: limits, error codes, and the tables in methods.def and
 * keys.def, from which schema/generate.py also completes the JSON Schema. Any thread.
 */
#pragma once

#include "common/json.h"

#define RPC_MAX_REQUEST 65536
#define RPC_MAX_DEPTH 16

enum rpc_error {
	RPC_NOT_JSON = -32700,
	RPC_BAD_REQUEST = -32600,
	RPC_NO_METHOD = -32601,
	RPC_BAD_PARAMS = -32602,
	RPC_FAILED = -32000,
	RPC_NOT_PERMITTED = -32001,
};

/* How cachectl reads an option's value. The kind also decides the parameter's JSON type. */
enum option_kind {
	OPTION_FLAG, /* becomes true */
	OPTION_TEXT,
	OPTION_COUNT, /* a whole number from 0 */
	OPTION_POSITIVE, /* a whole number from 1 */
	OPTION_NUMBER, /* a decimal from 0; a % sign may follow */
	OPTION_DURATION, /* becomes a number of seconds */
	OPTION_TIME, /* becomes "@EPOCH", unless it may be a mark */
	OPTION_SIDE, /* the same for each end of FROM..TO; any other text stays as it is */
	OPTION_LIST, /* comma-separated text; a repeated option adds to it */
	OPTION_OBJECT, /* a file name, or a path, which is made canonical */
	OPTION_FORMAT, /* the name of a format of `export` */
};

typedef bool option_type_FLAG;
typedef int64_t option_type_COUNT, option_type_POSITIVE;
typedef double option_type_NUMBER, option_type_DURATION;
typedef const char *option_type_TEXT, *option_type_TIME, *option_type_SIDE, *option_type_LIST,
	*option_type_OBJECT, *option_type_FORMAT;

/* Each parameter's C type. Two methods that gave one name different types would not compile. */
#define OPTION(owner, name, kind, ...) typedef option_type_##kind param_type_##name;
#include "common/protocol/tables.def"

/*
 * These take a parameter's name as a bare word, as in param_get(params, limit), and do not compile
 * unless it is in the tables. A parameter that is missing or null reads as NULL, 0 or false.
 */
/* clang-format off */
#define PARAM_NAME(name) _Generic((param_type_##name)0, default: #name)
#define param_given(params, name) (json_get(params, PARAM_NAME(name)) != NULL)
#define param_get(params, name)                                                    \
	_Generic((param_type_##name)0, bool: json_get_bool, int64_t: json_get_int, \
		 double: json_get_double, const char *: json_get_text)(params, #name)
#define param_set(params, name, value)                                             \
	_Generic((param_type_##name)0, bool: json_set_bool, int64_t: json_set_int, \
		 double: json_set_double, const char *: json_set_text)(params, #name, value)
/* clang-format on */

/* The parameters of one method, or a group that several methods take. */
enum param_group {
#define GROUP(name, base) PARAMS_##name,
#include "common/protocol/tables.def"
};

struct param {
	enum param_group group;
	const char *name;
	enum option_kind kind;
	json_type type;
	/* These are for cachectl; `help` is NULL unless the parameter is one of its options. */
	char letter;
	const char *placeholder;
	const char *help;
};

/*
 * Steps through a group's parameters, and then those that it takes from its base. Start with NULL;
 * NULL follows the last.
 */
const struct param *params_next(enum param_group group, const struct param *previous);

enum key_id {
#define KEY(id, name) KEY_##id,
#include "common/protocol/tables.def"
	KEY_COUNT
};

enum filter_id {
#define FILTER(key, ...) FILTER_##key,
#include "common/protocol/tables.def"
	FILTER_COUNT
};

/* Each ends with NULL. A filter's name is its parameter's. */
extern const char *const key_names[], *const filter_names[], *const format_names[];

/* The name of a member that a key adds to each row; NULL once `index` is past the last. */
const char *key_member(enum key_id key, size_t index);
