#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#include "client/options.h"
#include "client/report.h"
#include "common/log.h"
#include "common/paths.h"
#include "common/spelling.h"

#define VERSION_LINE "cachectl " PACKAGE_VERSION

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "common/protocol/tables.def"
};

static void print_help(FILE *out)
{
	fputs("Usage: cachectl [--socket PATH] COMMAND [OPTION]...\n\n"
	      "Shows where programs miss the cache, from what cachemond has sampled.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\ncachectl COMMAND --help describes one; --version prints the version.\n"
	      "The socket is --socket, else $CACHEMON_SOCKET, else " DEFAULT_SOCKET ".\n"
	      "Exit status: 0 done, 1 failed, 2 bad usage.\n",
	      out);
}

static int find_command(const char *name, const struct command **found, struct error *error)
{
	struct spelling guess = { .typed = name };

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		*found = commands[i];
		if (g_str_equal(commands[i]->name, name))
			return 0;
		spelling_consider(&guess, commands[i]->name);
	}
	if (*name == '-')
		return error_set(error, EINVAL,
				 "'%.80s' is not a command; put the command first, or see "
				 "cachectl --help",
				 name);
	return error_set(error, EINVAL, "unknown command '%.80s'; %s", name,
			 spelling_advice(&guess, "", "cachectl --help lists them"));
}

/* Removes and returns the first word other than --socket and --json, which may come first. */
static const char *take_command_word(char **words)
{
	const char *word;

	while (*words && (g_str_has_prefix(*words, "--socket=") || g_str_equal(*words, "--json") ||
			  g_str_equal(*words, "--socket")))
		words += g_str_equal(*words, "--socket") && words[1] ? 2 : 1;
	for (word = *words; *words; words++)
		words[0] = words[1];
	return word;
}

static int run_command(const struct command *command, char **words, struct error *error)
{
	struct invocation invocation;
	int result = options_parse(command, words, &invocation, error);

	if (!result && json_get(invocation.local, "help"))
		options_print_help(command);
	else if (!result && json_get(invocation.local, "version"))
		puts(VERSION_LINE);
	else if (!result && command->print)
		result = report_run(&invocation, command->name, command->print, error);
	else if (!result)
		result = command->run(&invocation, error);
	invocation_clear(&invocation);
	return result;
}

static int run(char **words, struct error *error)
{
	const char *name = take_command_word(words);
	const struct command *command;
	bool help =
		g_strv_contains((const char *[]){ "help", "--help", "-h", NULL }, name ? name : "");
	int result;

	if (help)
		name = take_command_word(words);
	if (!name) {
		print_help(help ? stdout : stderr);
		return help ? 0 : EXIT_USAGE;
	}
	if (g_str_equal(name, "--version") || g_str_equal(name, "-V")) {
		puts(VERSION_LINE);
		return 0;
	}
	result = find_command(name, &command, error);
	if (!result && help)
		options_print_help(command);
	return result || help ? result : run_command(command, words, error);
}

int main(int argc, char **argv)
{
	struct error error = { "" };
	int result;

	/* Only the character set: numbers and dates read the same everywhere. */
	setlocale(LC_CTYPE, "");
	result = run(argv + (argc > 0), &error);
	if ((fflush(stdout) || ferror(stdout)) && result >= 0) {
		error_from_errno(&error, "cannot write the output");
		result = -EIO;
	}
	if (result >= 0)
		return result;
	log_line("%s", error.text);
	return result == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
