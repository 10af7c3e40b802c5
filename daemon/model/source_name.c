#include "model/source_name.h"

#include <string.h>

static char *without_parameters(const char *name)
{
	const char *at = strrchr(name, ')');

	/* Only qualifiers may follow; anything else makes it a part, a stub or a local function. */
	if (!at || strpbrk(at, ".:@>"))
		return NULL;
	for (int depth = 1; depth && at > name;) {
		at--;
		depth += (*at == ')') - (*at == '(');
	}
	return g_strndup(name, at - name);
}

/* julia_gather_109, whose number changes each time that it is compiled. */
static char *without_serial(const char *name)
{
	const char *start = strchr(name, '_') + 1, *end = strrchr(start, '_');

	if (!end || !g_ascii_isdigit(end[1]) || end[1 + strspn(end + 1, "0123456789.")])
		return NULL;
	return g_strndup(start, end - start);
}

char *symbol_source_name(const struct symbol *symbol)
{
	const char *name = symbol->name;

	if (!name)
		return NULL;
	if (g_str_has_prefix(name, "julia_") || g_str_has_prefix(name, "japi1_") ||
	    g_str_has_prefix(name, "japi3_"))
		return without_serial(name);
	return symbol->linkage_name ? without_parameters(name) : NULL;
}
