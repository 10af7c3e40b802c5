#include "config/config.h"

#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/spelling.h"
#include "config/setting.h"

#define DEFAULT_FILE SYSCONFDIR "/cachemon.conf"

static int refuse_option(const char *name, struct error *error)
{
	static const char *const others[] = { "config", "check-config", "help", "version" };
	struct spelling guess = { .typed = name + strspn(name, "-") };

	for (const struct setting *setting = settings; setting->name; setting++)
		spelling_consider(&guess, setting->name);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		spelling_consider(&guess, others[i]);
	return error_set(error, EINVAL, "unknown %s '%.80s'; %s",
			 *name == '-' ? "option" : "argument", name,
			 spelling_advice(&guess, "--", "see cachemond --help"));
}

static enum config_action action_of(const char *word)
{
	if (g_str_equal(word, "--help") || g_str_equal(word, "-h"))
		return CONFIG_HELP;
	if (g_str_equal(word, "--version") || g_str_equal(word, "-V"))
		return CONFIG_VERSION;
	return g_str_equal(word, "--check-config") ? CONFIG_CHECK : CONFIG_RUN;
}

/*
 * Returns the action. The first pass only checks the words and finds the file. The second `applies`
 * the settings, so that they override the file's.
 */
static int scan(struct config *config, bool applies, struct error *error)
{
	enum config_action action = CONFIG_RUN;
	char **argv = config->argv;

	for (int i = 1; i < config->argc && action <= CONFIG_CHECK; i++) {
		const char *equals = strchr(argv[i], '='), *value;
		g_autofree char *name = g_strndup(argv[i], strcspn(argv[i], "="));
		const struct setting *setting =
			g_str_has_prefix(name, "--") ? setting_find(name + 2) : NULL;

		if (action_of(argv[i]) != CONFIG_RUN) {
			action = action_of(argv[i]);
			continue;
		}
		if (!setting && !g_str_equal(name, "--config"))
			return refuse_option(name, error);
		if (!equals && (i + 1 == config->argc || g_str_has_prefix(argv[i + 1], "--")))
			return error_set(error, EINVAL, "%s needs a value: %s %s", name, name,
					 setting ? setting->placeholder : "FILE");
		value = equals ? equals + 1 : argv[++i];
		if (!setting)
			config->file = value;
		else if (applies && setting_apply(setting, value, config, error))
			return error_set(error, EINVAL, "--%s", error->text);
	}
	return action;
}

int config_load(struct config *config, int argc, char **argv, struct error *error)
{
	int result = 0;
	bool file_is_named;

	*config = (struct config){ .argc = argc, .argv = argv };
	for (const struct setting *setting = settings; setting->name && !result; setting++)
		if (setting->initial)
			result = setting_apply(setting, setting->initial, config, error);
	result = result ?: scan(config, false, error);
	if (result < 0 || result > CONFIG_CHECK)
		return result;
	file_is_named = config->file;
	config->file = config->file ?: DEFAULT_FILE;
	if (file_is_named || !access(config->file, F_OK))
		result = config_read_file(config, config->file, error);
	return result < 0 ? result : scan(config, true, error);
}

int config_load_again(const struct config *old, struct config *config, struct error *error)
{
	struct stat file;
	int result;

	/* A pipe would now hang, or read as empty and so undo every setting. */
	if (stat(old->file, &file) == 0 && !S_ISREG(file.st_mode) &&
	    !g_str_equal(old->file, "/dev/null"))
		return error_set(error, ESPIPE, "%s is not a regular file, so it is read only once",
				 old->file);
	result = config_load(config, old->argc, old->argv, error);
	return MIN(result, 0);
}

char *config_differences(const struct config *a, const struct config *b)
{
	GString *names = g_string_new(NULL);

	for (const struct setting *setting = settings; setting->name; setting++) {
		g_autofree char *first = setting_format(setting, a);
		g_autofree char *second = setting_format(setting, b);

		if (g_strcmp0(first, second) != 0)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       setting->name);
	}
	return g_string_free(names, !names->len);
}

void config_clear(struct config *config)
{
	for (const struct setting *setting = settings; setting->name; setting++)
		if (setting->kind->is_text)
			g_free(G_STRUCT_MEMBER(char *, config, setting->offset));
	g_free(config->events_origin);
	*config = (struct config){ 0 };
}

static const char *quote_for(const char *value)
{
	if (!strpbrk(value, "#;\"' \t"))
		return "";
	return strchr(value, '"') ? "'" : "\"";
}

void config_print(const struct config *config, FILE *out)
{
	for (const struct setting *setting = settings; setting->name; setting++) {
		g_autofree char *value = setting_format(setting, config);

		if (value)
			fprintf(out, "%s = %s%s%s\n", setting->name, quote_for(value), value,
				quote_for(value));
		else
			fprintf(out, "# %s is not set: %s\n", setting->name, setting->unset);
	}
}

static void print_option(FILE *out, const char *usage, const char *help, const char *initial)
{
	fprintf(out, "  %-26s %s\n", usage, help);
	if (initial)
		fprintf(out, "  %-26s (default: %s)\n", "", initial);
}

void config_print_help(FILE *out)
{
	fputs("Usage: cachemond [OPTION]...\n\n"
	      "Samples cache misses on every CPU, keeps their history and answers cachectl.\n"
	      "Stays in the foreground and logs to stderr.\n\n",
	      out);
	print_option(out, "--config FILE", "key = value lines", DEFAULT_FILE ", if present");
	print_option(out, "--check-config", "print the settings in force and exit", NULL);
	print_option(out, "-h, --help", "print this help", NULL);
	print_option(out, "-V, --version", "print the version", NULL);
	fputs("\nSettings, each also a key of the config file; the command line wins:\n", out);
	for (const struct setting *setting = settings; setting->name; setting++) {
		g_autofree char *usage =
			g_strdup_printf("--%s %s", setting->name, setting->placeholder);

		print_option(out, usage, setting->help,
			     setting->initial ? setting->initial : setting->unset);
	}
}
