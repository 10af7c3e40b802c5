#pragma once

#include <stdbool.h>

/*
 * A C++ or Rust symbol as perf shows it: with no hash, but with a suffix such as .cold kept.
 * Parameters include a C++ function's qualifiers. NULL if it is not mangled. The caller frees it.
 */
char *demangle(const char *symbol, bool with_parameters);
