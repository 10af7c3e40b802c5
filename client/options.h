/* Turns a command's words into an invocation, and its options into help. */
#pragma once

#include "client/command.h"

/* `words` is NULL-ended. --help and --version end the parse, and are left in `local`. */
int options_parse(const struct command *command, char **words, struct invocation *invocation,
		  struct error *error);
void invocation_clear(struct invocation *invocation);

void options_print_help(const struct command *command);

/* Names our PID namespace, so that pids in the request and the reply are those that ps shows. */
void options_add_pid_namespace(json_object *params);
