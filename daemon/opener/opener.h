/*
 * The collector's second process, which opens the files that BPF sees. Any open can stall, so
 * each runs on a thread of its own, and the collector's counting never waits for one.
 */
#pragma once

#include <stdbool.h>

/* Serves BPF's `ring` and the server's `socket` until that closes. Returns an exit status. */
int opener_main(int socket, int ring, int proc, bool opens_jvms, const char *container_logs);
