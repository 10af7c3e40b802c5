#pragma once

#include <glib.h>

#include "common/error.h"

/* Replaces the file at `path` in one step, or leaves it as it was. A pipe or device is just
 * written. */
int whole_file_write(const char *path, const GString *contents, struct error *error);
