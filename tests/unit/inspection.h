/* Runs jobs through a real inspector, on programs that the test compiles in a scratch folder. */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "inspect/inspector.h"
#include "ipc/envelope.h"
#include "ipc/inspection.h"
#include "unit.h"

struct inspection_rig {
	int inspector;
	pid_t pid;
	char *folder;
};

/* Runs a shell command in the scratch folder, and returns whether it succeeded. */
static inline G_GNUC_PRINTF(2, 3) bool rig_shell(const struct inspection_rig *rig,
						 const char *format, ...)
{
	g_autofree char *command = NULL;
	va_list arguments;
	int status;

	va_start(arguments, format);
	command = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return g_spawn_sync(rig->folder, (char *[]){ "/bin/sh", "-ec", command, NULL }, NULL, 0,
			    NULL, NULL, NULL, NULL, &status, NULL) &&
	       status == 0;
}

/* The group's setup and teardown, for cmocka_run_group_tests(). `*state` is the rig. */
static inline int rig_setup(void **state)
{
	struct inspection_rig *rig;
	int ends[2];
	pid_t pid;

	if (packet_socketpair(ends) < 0)
		return -1;
	pid = fork();
	if (pid == 0) {
		close(ends[0]);
		_exit(inspector_main(ends[1]));
	}
	close(ends[1]);
	*state = rig = g_new(struct inspection_rig, 1);
	*rig = (struct inspection_rig){ ends[0], pid, g_dir_make_tmp("cachemon-XXXXXX", NULL) };
	return pid > 0 && rig->folder ? 0 : -1;
}

static inline int rig_teardown(void **state)
{
	struct inspection_rig *rig = *state;
	int status = -1;

	close(rig->inspector);
	waitpid(rig->pid, &status, 0);
	rig_shell(rig, "rm -r '%s'", rig->folder);
	g_free(rig->folder);
	g_free(rig);
	return status;
}

/* `name` is in the scratch folder, unless it is absolute. The caller frees the result. */
static inline char *rig_path(const struct inspection_rig *rig, const char *name)
{
	return g_canonicalize_filename(name, rig->folder);
}

static inline void rig_write(const struct inspection_rig *rig, const char *name, const char *text)
{
	g_autofree char *path = rig_path(rig, name);

	unlink(path); /* GLib 2.74 does not truncate. */
	assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
}

static inline int rig_envelope(const struct inspection_rig *rig, const char *name)
{
	g_autofree char *path = rig_path(rig, name);
	AUTO_FD int file = open(path, O_RDONLY | O_CLOEXEC);

	assert_true(file >= 0);
	return envelope_seal(file);
}

/* Runs `job` to its first reply, with an envelope for each of the space-separated `files`. */
static inline int rig_run(const struct inspection_rig *rig, struct packet_out job,
			  const char *files, GByteArray *reply, struct error *error)
{
	g_auto(GStrv) names = g_strsplit(files, " ", PACKET_MAX_FDS);
	int envelopes[PACKET_MAX_FDS];
	int result;

	job.fds = envelopes;
	for (job.fd_count = 0; names[job.fd_count]; job.fd_count++)
		envelopes[job.fd_count] = rig_envelope(rig, names[job.fd_count]);
	result = inspection_run(rig->inspector, &job, clock_monotonic() + 60 * NS_PER_S, reply,
				error);
	while (job.fd_count)
		close(envelopes[--job.fd_count]);
	return result;
}
