#include "inspect/symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "tables/symbol_table.h"

/* The demangler's stack grows with the length of the symbol. */
#define MAX_MANGLED 8192
#define RUST_HASH_DIGITS 16

struct output {
	GString *text;
	jmp_buf full;
};

/* Back-references can expand a short symbol to gigabytes, so this stops the demangler early. */
static void append(const char *piece, size_t size, void *context)
{
	struct output *output = context;

	g_string_append_len(output->text, piece, (gssize)size);
	if (output->text->len >= SYMBOL_MAX_NAME)
		longjmp(output->full, 1);
}

static bool expand(const char *mangled, int options, GString *text)
{
	struct output output = { .text = text };

	if (setjmp(output.full))
		return true;
	/* Rust's older symbols are also valid as C++, so Rust goes first. */
	if (rust_demangle_callback(mangled, DMGL_NO_OPTS, append, &output))
		return true;
	g_string_truncate(text, 0);
	return cplus_demangle_v3_callback(mangled, options | DMGL_NO_RECURSE_LIMIT, append,
					  &output);
}

/* Rust's older symbols have dots of their own, up to the hash that ends them. */
static const char *find_suffix(const char *symbol)
{
	const char *hash = g_strrstr(symbol, "17h");

	if (hash && strspn(hash + 3, "0123456789abcdef") == RUST_HASH_DIGITS)
		symbol = hash;
	return strchrnul(symbol, '.');
}

/* ThinLTO's .llvm.NUMBER differs in every build and tells a reader nothing. */
static void append_suffix(GString *text, const char *suffix)
{
	const char *noise = strstr(suffix, ".llvm.");

	if (noise) {
		g_string_append_len(text, suffix, noise - suffix);
		suffix = strchrnul(noise + strlen(".llvm."), '.');
	}
	g_string_append(text, suffix);
}

char *demangle(const char *symbol, bool with_parameters)
{
	int options = with_parameters ? DMGL_PARAMS | DMGL_RET_DROP : DMGL_NO_OPTS;
	g_autofree char *mangled = NULL;
	const char *suffix;
	GString *text;

	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') ||
	    strlen(symbol) > MAX_MANGLED)
		return NULL;
	suffix = find_suffix(symbol);
	mangled = g_strndup(symbol, suffix - symbol);
	text = g_string_new(NULL);
	if (!expand(mangled, options, text) || !text->len)
		return g_string_free(text, true);
	append_suffix(text, suffix);
	return g_string_free(text, false);
}
