/*
 * A command is one file in client/commands/ that defines a `struct command`, and a line in
 * commands.def. Its options are parsed, checked and described in --help from that struct alone.
 */
#pragma once

#include <stdbool.h>

#include "common/error.h"
#include "common/json.h"

#define EXIT_USAGE 2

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
};

struct command_option {
	const char *name; /* its JSON member is the same, with _ for - */
	enum option_kind kind;
	const char *placeholder; /* NULL for a flag */
	const char *help;
	char letter; /* 0 for none */
	bool local; /* for the client alone: not a parameter of the request */
};

enum command_filters {
	FILTERS_NONE,
	FILTERS_TIMELESS, /* all but --since and --until */
	FILTERS_ALL,
};

/* One run of a command. It owns the two objects; the strings are argv's or the environment's. */
struct invocation {
	const char *socket;
	bool json;
	json_object *params; /* the filters and options given, ready to send */
	json_object *local; /* the local options given */
	char **arguments; /* NULL-ended */
	int argument_count;
};

struct command {
	const char *name;
	const char *summary; /* one line, for the list of commands */
	const char *arguments; /* as the usage line shows them; NULL if it takes none */
	int least_arguments, most_arguments;
	bool runs_program; /* any number of arguments, and the first ends the options */
	enum command_filters filters;
	/* Ends with a NULL name. An option here hides a filter of the same name. */
	const struct command_option *options;
	const char *details; /* ends --help: examples and the like */
	/* An exit status, or a negative errno with `error` set. -EINVAL is bad usage: status 2. */
	int (*run)(struct invocation *invocation, struct error *error);
};

#define COMMAND(name) extern const struct command name##_command;
#include "client/commands.def"
#undef COMMAND
