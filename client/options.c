#include "client/options.h"

#include <errno.h>

#include "client/filters.h"
#include "client/values.h"
#include "common/containers.h"
#include "common/paths.h"
#include "common/spelling.h"

static const struct command_option common_options[] = {
	{ "json", OPTION_FLAG, .help = "print the result as JSON" },
	{ "socket", OPTION_TEXT, "PATH",
	  .help = "the daemon's socket; CACHEMON_SOCKET sets it too" },
	{ "help", OPTION_FLAG, .letter = 'h', .help = "print this help" },
	{ "version", OPTION_FLAG, .letter = 'V', .help = "print the version" },
	{ 0 },
};

struct parser {
	const struct command *command;
	GPtrArray *options;
	char **next;
	struct invocation *invocation;
	struct error *error;
};

static const struct command_option *find_name(const GPtrArray *options, const char *name)
{
	ARRAY_FOR_EACH(const struct command_option, option, i, options)
		if (g_str_equal(option->name, name))
			return option;
	return NULL;
}

static const struct command_option *find_letter(const GPtrArray *options, char letter)
{
	ARRAY_FOR_EACH(const struct command_option, option, i, options)
		if (option->letter == letter)
			return option;
	return NULL;
}

static void add_local_options(GPtrArray *options, const struct command_option *option)
{
	for (; option && option->name; option++) {
		guint before = options->len - 1;

		if (option->follows)
			g_ptr_array_find(options, find_name(options, option->follows), &before);
		g_ptr_array_insert(options, (int)(before + 1), g_memdup2(option, sizeof(*option)));
	}
}

static bool is_filter(const struct param *param)
{
	return param->group == PARAMS_filters || param->group == PARAMS_range;
}

/* Adds either the command's filters, or its other options that are sent. */
static void add_params(GPtrArray *options, const struct command *command, bool filters)
{
	for (const struct param *param = NULL; (param = params_next(command->params, param));) {
		g_autofree char *name = g_strdelimit(g_strdup(param->name), "_", '-');
		struct command_option option = { g_intern_string(name), param->kind,
						 param->placeholder,	param->help,
						 param->letter,		.is_sent = true };

		if (param->help && is_filter(param) == filters &&
		    !(command->has_no_range && param->group == PARAMS_range))
			g_ptr_array_add(options, g_memdup2(&option, sizeof(option)));
	}
}

/* The command's own, then the common ones, then its filters from `*first_filter` on. */
static GPtrArray *options_of(const struct command *command, guint *first_filter)
{
	GPtrArray *options = g_ptr_array_new_with_free_func(g_free);

	add_params(options, command, false);
	add_local_options(options, command->options);
	add_local_options(options, common_options);
	*first_filter = options->len;
	add_params(options, command, true);
	return options;
}

static int refuse_option(const struct parser *parser, const char *word)
{
	g_autofree char *typed = g_strndup(word, strcspn(word, "="));
	g_autofree char *see = g_strdup_printf("see cachectl %s --help", parser->command->name);
	struct spelling guess = { .typed = typed + strspn(typed, "-") };

	ARRAY_FOR_EACH(const struct command_option, option, i, parser->options)
		spelling_consider(&guess, option->name);
	return error_set(parser->error, EINVAL, "%s has no option '%.80s'; %s",
			 parser->command->name, typed, spelling_advice(&guess, "--", see));
}

/* Finds the option in --name, --name=VALUE, -x or -xVALUE. */
static const struct command_option *identify(const struct parser *parser, const char *word,
					     const char **value)
{
	const char *equals = strchr(word, '=');
	g_autofree char *name = g_strdelimit(g_strndup(word, strcspn(word, "=")), "_", '-');
	const struct command_option *option;

	if (word[1] == '-') {
		*value = equals ? equals + 1 : NULL;
		return find_name(parser->options, name + 2);
	}
	/* "-event" lacks a dash; it is not -e with the value "vent". */
	if (word[2] && find_name(parser->options, name + 1))
		return NULL;
	option = find_letter(parser->options, word[1]);
	*value = word[2] ? word + 2 + (word[2] == '=') : NULL;
	return option && *value && option->kind == OPTION_FLAG ? NULL : option;
}

static int take_option(struct parser *parser, const char *word)
{
	struct invocation *invocation = parser->invocation;
	const char *value;
	const struct command_option *option = identify(parser, word, &value);

	if (!option)
		return refuse_option(parser, word);
	if (option->kind == OPTION_FLAG && value)
		return error_set(parser->error, EINVAL, "--%s takes no value", option->name);
	if (option->kind != OPTION_FLAG) {
		if (!value && *parser->next && !g_str_has_prefix(*parser->next, "--"))
			value = *parser->next++;
		if (!value || !*value)
			return error_set(parser->error, EINVAL, "--%s needs a value: --%s %s",
					 option->name, option->name, option->placeholder);
	}
	/* JSON would spoil a path that is not UTF-8. */
	if (g_str_equal(option->name, "socket")) {
		invocation->socket = value;
		return 0;
	}
	return value_store(option, value, option->is_sent ? invocation->params : invocation->local,
			   parser->error);
}

static int check_arguments(const struct command *command, const struct invocation *invocation,
			   struct error *error)
{
	if (invocation->argument_count < command->least_arguments)
		return error_set(error, EINVAL, "%s needs %s; see cachectl %s --help",
				 command->name, command->arguments, command->name);
	if (!command->runs_program && invocation->argument_count > command->most_arguments)
		return error_set(
			error, EINVAL,
			"%s does not expect '%.80s'; quote a value that has spaces, or see "
			"cachectl %s --help",
			command->name, invocation->arguments[command->most_arguments],
			command->name);
	return 0;
}

int options_parse(const struct command *command, char **words, struct invocation *invocation,
		  struct error *error)
{
	guint first_filter;
	g_autoptr(GPtrArray) options = options_of(command, &first_filter);
	struct parser parser = { command, options, words, invocation, error };
	const char *socket = g_getenv("CACHEMON_SOCKET");
	bool options_ended = false;

	*invocation = (struct invocation){
		.socket = socket && *socket ? socket : DEFAULT_SOCKET,
		.params = json_object_new_object(),
		.local = json_object_new_object(),
		.arguments = g_new0(char *, g_strv_length(words) + 1),
	};
	while (*parser.next) {
		char *word = *parser.next++;
		int result = 0;

		if (options_ended || word[0] != '-' || !word[1]) {
			invocation->arguments[invocation->argument_count++] = word;
			options_ended |= command->runs_program;
		} else if (g_str_equal(word, "--")) {
			options_ended = true;
		} else {
			result = take_option(&parser, word);
		}
		if (result || json_get(invocation->local, "help") ||
		    json_get(invocation->local, "version"))
			return result;
	}
	invocation->json = json_get_bool(invocation->local, "json");
	if (first_filter < options->len)
		filters_add_pid_namespace(invocation->params);
	return check_arguments(command, invocation, error);
}

void invocation_clear(struct invocation *invocation)
{
	json_object_put(invocation->params);
	json_object_put(invocation->local);
	g_free(invocation->arguments);
	*invocation = (struct invocation){ 0 };
}

/* "a, b, c", with `before_last` in place of the last comma. The caller frees it. */
static char *join_names(const char *const *names, const char *before_last)
{
	GString *text = g_string_new(*names);

	while (*++names)
		g_string_append_printf(text, "%s%s", names[1] ? ", " : before_last, *names);
	return g_string_free(text, FALSE);
}

static void print_option(const struct command_option *option, FILE *out)
{
	char letter[] = { '-', option->letter, ',', 0 };
	g_autofree char *usage = g_strjoin(" ", option->name, option->placeholder, NULL);
	g_autofree char *formats = join_names(format_names, " or ");

	fprintf(out, "  %3s --%-16s %s\n", option->letter ? letter : "", usage,
		option->kind == OPTION_FORMAT ? formats : option->help);
}

void options_print_help(const struct command *command, FILE *out)
{
	guint first_filter;
	g_autoptr(GPtrArray) options = options_of(command, &first_filter);
	g_autofree char *keys = join_names(key_names, ", ");

	fprintf(out, "Usage: cachectl %s [OPTION]...%s%s\n\n%c%s.\n\nOptions:\n", command->name,
		command->arguments ? " " : "", command->arguments ? command->arguments : "",
		g_ascii_toupper(*command->summary), command->summary + 1);
	for (guint i = 0; i < options->len; i++) {
		if (i == first_filter)
			fputs("\nFilters:\n", out);
		print_option(options->pdata[i], out);
	}
	if (find_name(options, PARAM_NAME(since)))
		fputs("\nA TIME is 90s, '2h ago', yesterday, 14:30, '2026-03-01 14:30', RFC 3339,\n"
		      "@EPOCH or the name of a mark.\n",
		      out);
	if (command->lists_keys)
		fprintf(out, "\nKeys: %s.\n", keys);
	if (command->details)
		fprintf(out, "\n%s", command->details);
}
