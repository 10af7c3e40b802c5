/* An annotated function as lines of text. */
#pragma once

#include "client/sheet.h"
#include "common/json.h"

/*
 * `report` is a result of the method `annotate`, and `source_dir` may be NULL. Unless `full`, a
 * long function's stretches without samples are left out.
 */
struct sheet *code_sheet_create(const json_object *report, const char *source_dir, bool full);
