/* Paths that more than one role must agree on. */
#pragma once

#define DEFAULT_SOCKET "/run/cachemon/cachemon.sock"
#define DEBUG_ROOT "/usr/lib/debug"
