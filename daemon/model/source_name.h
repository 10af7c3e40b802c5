/* What a programmer calls a function, where its symbol says more. */
#pragma once

#include "model/code.h"

/*
 * An overloaded C++ function less its parameters, or a Julia function less its prefix and serial
 * number. NULL for any other. The caller frees the result.
 */
char *symbol_source_name(const struct symbol *symbol);
