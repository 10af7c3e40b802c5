/* Reads `key = value` lines, with any line endings, in UTF-8 or UTF-16. */
#include <string.h>

#include "common/cleanup.h"
#include "common/log.h"
#include "common/spelling.h"
#include "config/setting.h"

#define LARGEST_FILE (64 * 1024)

static int read_text(const char *path, char **text, struct error *error)
{
	g_autoptr(FILE) file = fopen(path, "re");
	g_autofree char *bytes = g_malloc0(LARGEST_FILE + 2);
	size_t size = file ? fread(bytes, 1, LARGEST_FILE + 1, file) : 0;

	if (!file || ferror(file))
		return error_from_errno(error, "cannot read the config file %s", path);
	if (size > LARGEST_FILE)
		return error_set(error, EFBIG, "%s is over 64 KiB; is it the config file?", path);
	if (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff"))
		*text = g_convert(bytes, size, "UTF-8", "UTF-16", NULL, NULL, NULL);
	else if (strlen(bytes) == size)
		*text = g_steal_pointer(&bytes);
	if (!*text)
		return error_set(error, EINVAL, "%s is not text; save it as UTF-8", path);
	return 0;
}

/* Normalises line endings, and the special spaces and quotes of editors and web pages. */
static char *make_plain(const char *text)
{
	static const char *const replacements[][2] = {
		{ "\r\n", "\n" },  { "\r", "\n" },    { "\ufeff", "" },	  { "\u200b", "" },
		{ "\u00a0", " " }, { "\u202f", " " }, { "\u201c", "\"" }, { "\u201d", "\"" },
		{ "\u2018", "'" }, { "\u2019", "'" }, { "\x1a", "" },
	};
	GString *plain = g_string_new(text);

	for (size_t i = 0; i < G_N_ELEMENTS(replacements); i++)
		g_string_replace(plain, replacements[i][0], replacements[i][1], 0);
	return g_string_free(plain, FALSE);
}

static void cut_comment(char *value)
{
	for (char *at = value; *at; at++) {
		bool after_space = at == value || g_ascii_isspace(at[-1]);

		if (after_space && (*at == '#' || *at == ';')) {
			*at = 0;
			break;
		}
	}
	g_strchomp(value);
}

/* Strips, in place, a comment and the quotes around the value. NULL if a quote is unclosed. */
static char *bare_value(char *value)
{
	char *closing;

	g_strchug(value);
	if (*value != '"' && *value != '\'') {
		cut_comment(value);
		return value;
	}
	closing = strchr(value + 1, *value);
	if (!closing)
		return NULL;
	cut_comment(closing + 1);
	if (closing[1])
		return value;
	*closing = 0;
	return value + 1;
}

static int refuse_key(const char *key, struct error *error)
{
	struct spelling guess = { .typed = key };

	for (const struct setting *setting = settings; setting->name; setting++)
		spelling_consider(&guess, setting->name);
	return error_set(error, EINVAL, "unknown key '%.80s'; %s", key,
			 spelling_advice(&guess, "", "cachemond --help lists the settings"));
}

static int read_line(struct config *config, char *line, const struct setting **found,
		     struct error *error)
{
	char *separator = strpbrk(line, "=:"), *value;

	if (!separator)
		return error_set(error, EINVAL,
				 "cannot read '%.80s'; write key = value, or # before a comment",
				 line);
	*separator = 0;
	*found = setting_find(g_strchomp(line) + strspn(line, "-"));
	if (!*found)
		return refuse_key(line, error);
	value = bare_value(separator + 1);
	if (!value)
		return error_set(error, EINVAL, "the value of %s lacks its closing quote", line);
	return setting_apply(*found, value, config, error);
}

int config_read_file(struct config *config, const char *path, struct error *error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autofree char *text = NULL;
	g_autofree char *plain = NULL;
	g_auto(GStrv) lines = NULL;
	int result = read_text(path, &text, error);

	if (result)
		return result;
	plain = make_plain(text);
	lines = g_strsplit(plain, "\n", -1);
	for (int i = 0; lines[i]; i++) {
		const struct setting *setting = NULL;
		char *line = g_strstrip(lines[i]);

		if (!*line || *line == '#' || *line == ';')
			continue;
		result = read_line(config, line, &setting, error);
		if (result)
			return error_set(error, -result, "%s line %d: %s", path, i + 1,
					 error->text);
		if (setting->offset == offsetof(struct config, events))
			config->events_origin = g_strdup_printf("%s line %d", path, i + 1);
		if (!g_hash_table_add(seen, (void *)setting))
			log_line("%s line %d: %s is set again, and this later value holds", path,
				 i + 1, setting->name);
	}
	return 0;
}
