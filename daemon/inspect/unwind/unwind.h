#pragma once

#include "inspect/job/elf_file.h"

/* The file's unwind table, as an array of uint32_t that the caller frees. */
int unwind_derive(const struct elf_file *file, GArray **table, struct error *error);
