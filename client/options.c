#include "client/options.h"

#include <errno.h>

#include "client/filters.h"
#include "client/values.h"
#include "common/containers.h"
#include "common/paths.h"
#include "common/spelling.h"

static const struct command_option common_options[] = {
	{ "json", OPTION_FLAG, NULL, "print the result as JSON", .local = true },
	{ "socket", OPTION_TEXT, "PATH", "the daemon's socket; CACHEMON_SOCKET sets it too",
	  .local = true },
	{ "help", OPTION_FLAG, NULL, "print this help", 'h', .local = true },
	{ "version", OPTION_FLAG, NULL, "print the version", 'V', .local = true },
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

static void add_options(GPtrArray *options, const struct command_option *more)
{
	for (; more && more->name; more++)
		if (!find_name(options, more->name))
			g_ptr_array_add(options, (void *)more);
}

/* The command's own, then the common ones, then its filters from `*first_filter` on. */
static GPtrArray *options_of(const struct command *command, guint *first_filter)
{
	GPtrArray *options = g_ptr_array_new();

	add_options(options, command->options);
	add_options(options, common_options);
	*first_filter = options->len;
	if (command->filters != FILTERS_NONE)
		add_options(options, filter_options);
	if (command->filters == FILTERS_ALL)
		add_options(options, filter_range_options);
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
	return value_store(option, value, option->local ? invocation->local : invocation->params,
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
	if (command->filters != FILTERS_NONE)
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

static void print_option(const struct command_option *option, FILE *out)
{
	char letter[] = { '-', option->letter, ',', 0 };
	g_autofree char *usage = g_strjoin(" ", option->name, option->placeholder, NULL);

	fprintf(out, "  %3s --%-16s %s\n", option->letter ? letter : "", usage, option->help);
}

void options_print_help(const struct command *command, FILE *out)
{
	guint first_filter;
	g_autoptr(GPtrArray) options = options_of(command, &first_filter);

	fprintf(out, "Usage: cachectl %s [OPTION]...%s%s\n\n%c%s.\n\nOptions:\n", command->name,
		command->arguments ? " " : "", command->arguments ? command->arguments : "",
		g_ascii_toupper(*command->summary), command->summary + 1);
	for (guint i = 0; i < options->len; i++) {
		if (i == first_filter)
			fputs("\nFilters:\n", out);
		print_option(options->pdata[i], out);
	}
	if (command->filters == FILTERS_ALL)
		fputs("\nA TIME is 90s, '2h ago', yesterday, 14:30, '2026-03-01 14:30', RFC 3339,\n"
		      "@EPOCH or the name of a mark.\n",
		      out);
	if (command->details)
		fprintf(out, "\n%s", command->details);
}
