/* What the daemon and the client must agree on to find each other. */
#pragma once

#define DEFAULT_SOCKET "/run/cachemon/cachemon.sock"
