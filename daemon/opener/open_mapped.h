/* Opens the same file that BPF saw mapped, even if it has since been moved or deleted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/shared/samples.h"

/*
 * Returns the file; -ESRCH if both it and the mapping have gone. `path` is always set, and the
 * caller's to free. `root`, if given, gets the process's root directory with the file, else -1.
 */
int open_mapped(int proc, const struct file_record *record, char **path, int *root);

/*
 * Some programs copy their text into anonymous memory at the same address, to get huge pages. This
 * returns whether the sampled code is in the record's source file; if so, address - bias = offset.
 */
bool find_remapped_bias(int proc, const struct code_record *record, uint64_t *bias);
