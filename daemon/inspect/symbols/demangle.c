#include "inspect/symbols/demangle.h"

#include <glib.h>
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Fedora and RHEL have it */
#endif
#include <setjmp.h>
#include <string.h>

#include "common/text.h"
#include "tables/symbol_table.h"

/* The demangler's stack grows with the length of the symbol. */
#define MAX_MANGLED 8192
/* A name that is cut is told apart by a hash of its text, or past this size of its symbol. */
#define MAX_EXPANDED (32 << 10)
/* Leaves room for a suffix. */
#define NAME_ROOM (SYMBOL_MAX_NAME - 64)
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
	if (output->text->len >= MAX_EXPANDED)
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

char *demangle_function(const char *symbol, bool with_parameters)
{
	int options = with_parameters ? DMGL_PARAMS | DMGL_RET_DROP : DMGL_NO_OPTS;
	g_autofree char *mangled = NULL;
	g_autoptr(GString) text = NULL;

	if (!is_mangled(symbol) || strlen(symbol) > MAX_MANGLED)
		return NULL;
	mangled = g_strndup(symbol, find_suffix(symbol) - symbol);
	text = g_string_new(NULL);
	if (!expand(mangled, options, text) || !text->len)
		return NULL;
	return text->len < MAX_EXPANDED ? text_fit(text->str, NAME_ROOM)
					: text_cut(text->str, mangled, NAME_ROOM);
}

char *demangle(const char *symbol, bool with_parameters)
{
	g_autofree char *function = demangle_function(symbol, with_parameters);
	GString *text;

	if (!function)
		return NULL;
	text = g_string_new(function);
	append_suffix(text, find_suffix(symbol));
	return g_string_free(text, false);
}
