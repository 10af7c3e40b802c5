/* Refuses the kernels that are too old, or that sampling could lock up. */
#pragma once

#include "common/error.h"

/* `release` and `build` are what `uname -r` and `uname -v` print. */
int kernel_version_check(const char *release, const char *build, struct error *error);
int kernel_version_check_own(int proc, struct error *error);
