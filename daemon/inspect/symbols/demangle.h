#pragma once

/*
 * A C++ or Rust symbol as perf shows it, with no parameters or hash, but with a suffix such as
 * .cold kept. NULL if it is not mangled. The caller frees the result.
 */
char *demangle(const char *symbol);
/* The same, with a C++ function's parameters and qualifiers. */
char *demangle_signature(const char *symbol);
