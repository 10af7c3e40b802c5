/* The one table of settings, which drives the file, the command line, the help and the check. */
#pragma once

#include <stddef.h>

#include "config/config.h"

struct setting;

/* How one type of member is read and written. */
struct setting_kind {
	/* On failure, `error` says what is wanted instead. */
	int (*parse)(const struct setting *setting, const char *text, void *member,
		     struct error *error);
	/* Text that parse() reads back; NULL if unset. The caller frees it. */
	char *(*format)(const void *member);
	bool is_text; /* the member is a string, owned by the config */
};

struct setting {
	const char *name;
	const char *placeholder;
	const struct setting_kind *kind;
	size_t offset; /* in struct config */
	const char *initial; /* NULL for text that may be unset */
	const char *unset; /* what being unset means */
	uint64_t least, most; /* for numbers; `most` also bounds a text's length, unless 0 */
	const char *help;
};

/* Ends with a NULL name. */
extern const struct setting settings[];

/* Letter case and `_` for `-` do not matter. */
const struct setting *setting_find(const char *name);
int setting_apply(const struct setting *setting, const char *text, struct config *config,
		  struct error *error);
char *setting_format(const struct setting *setting, const struct config *config);

int config_read_file(struct config *config, const char *path, struct error *error);
