/* Types as a C programmer writes them. The caller frees the results. */
#pragma once

#include "inspect/types/catalog.h"

/* With typedefs and qualifiers seen through, so that one type has one name. NULL is void. */
char *spell_type(struct catalog *catalog, Dwarf_Die *type);

/* As it was declared, with `name` in its place: "const u8 *rows[4]". */
char *spell_declaration(struct catalog *catalog, Dwarf_Die *type, const char *name);
