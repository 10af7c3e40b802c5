#pragma once

#include <stddef.h>

/* The path that BPF sent as names from the innermost out. One that did not fit starts with "...".
 */
char *path_parts_join(const char *parts, size_t size);
