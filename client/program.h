/*
 * A command that the client runs for the user. It is started in two steps, so that the daemon can
 * be told its pid before it executes.
 */
#pragma once

#include <sys/types.h>

#include "common/error.h"

struct program {
	const char *name;
	pid_t pid; /* 0 once it has been reaped */
	int gate; /* a socket that the child waits on before it executes */
};

/*
 * From now on, the signals that end a program make the returned descriptor readable instead, so
 * that a report can still be printed. Programs get them as usual.
 */
int program_take_signals(void);
/* Takes one signal, and passes it to `program` unless the terminal sent it to both. */
void program_pass_signal(int signals, const struct program *program);

/* Forks, and the child waits. `output` becomes its standard output. */
int program_prepare(struct program *program, char **argv, int output, struct error *error);
/* Lets it execute. If it cannot, says so, and returns the status that a shell would: 126 or 127. */
int program_release(struct program *program);
/* Returns its exit status as a shell gives it. One that was never released ends without running. */
int program_wait(struct program *program);
