/* Opens the very file that BPF saw mapped, wherever it is and whether or not it has a name. */
#pragma once

#include "bpf/shared/samples.h"

/*
 * Returns the file; -ESRCH if both it and the mapping have gone. `path` is always set, and the
 * caller's to free. `root`, if given, gets the process's root directory with the file, else -1.
 */
int open_mapped(int proc, const struct file_record *record, char **path, int *root);
