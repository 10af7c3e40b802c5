/* A site is an address on which timer samples land. What BPF says about sites. */
#pragma once

#include "bpf/shared/recipe.h"

#define SITE_WINDOW_REACH 128
#define SITE_WINDOW_SIZE (2 * SITE_WINDOW_REACH)

/* The code around a site, which is at bytes[SITE_WINDOW_REACH]. */
struct site_window {
	__u16 before; /* bytes that could be read on each side */
	__u16 after;
	__u8 bytes[SITE_WINDOW_SIZE];
};
