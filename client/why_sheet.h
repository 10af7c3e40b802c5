/* The costliest waits as paragraphs of text. */
#pragma once

#include "client/sheet.h"
#include "common/json.h"

/* `report` is a result of the method `why`. Only a single word can be wider than `width`. */
struct sheet *why_sheet_create(const json_object *report, int width);
