/* Checks an option's value, and puts it in the form that the daemon takes. */
#pragma once

#include "client/command.h"

/* Sets the option's member of `object`. `text` is NULL for a flag. */
int value_store(const struct command_option *option, const char *text, json_object *object,
		struct error *error);

/*
 * A time becomes "@EPOCH", so that the caller's zone holds; anything else may be a mark, and is
 * copied. `what` names the option in an error. The caller frees `*resolved`.
 */
int value_resolve_time(const char *what, const char *text, char **resolved, struct error *error);
