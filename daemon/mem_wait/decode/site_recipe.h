/* From the code around a site to a recipe for the address that it waited for. */
#pragma once

#include "mem_wait/decode/site_code.h"

/* A recipe with no steps if no access would leave a sample there. */
void site_recipe(const struct site_code *code, struct recipe *recipe);

/*
 * Appends the steps that give the address. `access` is an index into `code`, and `changed` is the
 * mask of the registers written from that instruction until the sample.
 */
void site_trace_address(const struct site_code *code, int access, uint32_t changed,
			struct recipe *recipe);
