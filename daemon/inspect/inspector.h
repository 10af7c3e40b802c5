/* The inspector role: the only code that parses other people's files. */
#pragma once

/*
 * Starts a sandboxed process for each conversation that arrives on `socket` (ipc/inspection.h),
 * until the socket closes; then ends them all and returns an exit status. The caller has one
 * thread, has given up its privileges and holds no other descriptor above stderr.
 */
int inspector_main(int socket);
