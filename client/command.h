/*
 * A command is one file in client/commands/ that defines a `struct command`, and a line in
 * common/protocol/methods.def. Its options are parsed, checked and described in --help from those.
 */
#pragma once

#include <stdbool.h>

#include "common/error.h"
#include "common/protocol/protocol.h"

#define EXIT_USAGE 2

/* A command lists only the options that stay in the client. The others come from its `params`. */
struct command_option {
	const char *name; /* its JSON member is the same, with _ for - */
	enum option_kind kind;
	const char *placeholder; /* NULL for a flag */
	const char *help;
	char letter; /* 0 for none */
	const char *follows; /* the option that --help lists it after; NULL for the last */
	bool is_sent; /* set by options.c, in those that it makes from parameters */
};

/* One run of a command. It owns the two objects; the strings are argv's or the environment's. */
struct invocation {
	const char *socket;
	bool json;
	json_object *params; /* the filters and options given, ready to send */
	json_object *local; /* the options given that are for the client alone */
	char **arguments; /* NULL-ended */
	int argument_count;
};

struct command {
	const char *name;
	const char *summary; /* one line, for the list of commands */
	const char *arguments; /* as the usage line shows them; NULL if it takes none */
	int least_arguments, most_arguments;
	bool runs_program; /* any number of arguments, and the first ends the options */
	enum param_group params; /* gives the options that are sent, and the filters */
	bool has_no_range; /* leave out --since, --until and --record */
	const struct command_option *options; /* ends with a NULL name */
	bool lists_keys; /* in --help */
	const char *details; /* ends --help: examples and the like */
	/* Set one of these two. `print` is given the result of the method of the same name. */
	void (*print)(const json_object *report);
	/* An exit status, or a negative errno with `error` set. -EINVAL is bad usage: status 2. */
	int (*run)(struct invocation *invocation, struct error *error);
};

#define COMMAND(name) extern const struct command name##_command;
#include "common/protocol/tables.def"
