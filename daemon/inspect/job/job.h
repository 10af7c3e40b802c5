/*
 * What a job has to work with. It runs alone in a sandboxed process, where it can compute, read the
 * files that it was sent and reply; any other system call fails with EPERM.
 *
 * To add a job: name it in ipc/inspection.h, write its function, and add a line to jobs.def.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/error.h"
#include "common/wire.h"
#include "ipc/packet.h"
#include "tables/elf_identity.h"

struct elf_file;
struct job;

struct job_kind {
	/* Replies and returns 0, or sets job->error and returns a negative errno. */
	int (*run)(struct job *job);
	unsigned int seconds; /* of real time; if it streams, between two waits */
	unsigned int megabytes; /* of heap at most, budget allowing; mapped files do not count */
	unsigned int workers; /* at once. More wait their turn, or are refused if they stream */
	bool streams; /* lives until its conversation closes */
	int (*read_elf)(struct job *job, struct elf_file *file); /* called by elf_job_run() */
};

struct job {
	const struct job_kind *kind;
	int conversation;
	struct packet *request; /* the latest packet, whose descriptors are envelopes */
	struct wire arguments; /* what is still unread of it */
	struct error error;
};

#define JOB(type, function, ...) int function(struct job *job);
#define ELF_JOB(type, function, ...) int function(struct job *job, struct elf_file *file);
#include "inspect/job/jobs.def"
#undef JOB
#undef ELF_JOB

/* Runs the job that waits in `conversation`, and sends the reason if it fails. */
void job_run(const struct job_kind *kind, int conversation);
/* `flags` are those of sendmsg(). */
void job_send_failure(int conversation, const char *reason, int flags);

/* Copies out the next `size` bytes of the arguments. */
int job_read_arguments(struct job *job, void *out, size_t size);
/* A new descriptor for what is in the request's envelope `index`; -ENOENT if it has none. */
int job_open(struct job *job, unsigned int index);
/* Fails with -ESTALE unless `file` is still as it was when sampled. */
int job_check_stamp(struct job *job, int file, const struct file_stamp *stamp);

/* Sends one whole reply, in as many packets as it takes. */
int job_reply(struct job *job, const void *data, size_t size);

/* For jobs that stream: waits for the next request, which replaces the last. -EPIPE at the end. */
int job_receive(struct job *job);
/* For jobs that stream: sleeps. Returns true, early, if `fd` (or -1) is readable. */
bool job_wait(struct job *job, int fd, int milliseconds);
