/*
 * The server's side of a conversation with the inspector. Each conversation has a new sandboxed
 * process to itself, and starts with one packet: the job, its arguments and its envelopes.
 * Replies are untrusted, since a file may have taken the process over.
 */
#pragma once

#include <glib.h>

#include "common/error.h"
#include "ipc/packet.h"

/* The closed list of jobs. The header of each one's tables gives its arguments and reply. */
enum inspect_job {
	INSPECT_IDENTITY = 1, /* tables/elf_identity.h */
	INSPECT_SYMBOLS, /* tables/symbol_table.h */
	INSPECT_JIT, /* tables/jit_table.h */
	INSPECT_UNWIND, /* tables/unwind_table.h */
	INSPECT_LINES, /* tables/line_table.h */
	INSPECT_LISTING, /* tables/listing.h */
	INSPECT_COPY, /* tables/file_copy.h */
	INSPECT_SITES, /* mem_wait/recipe.h */
	INSPECT_TYPES, /* tables/access_types.h */
	INSPECT_LAYOUT, /* tables/type_layout.h */
	INSPECT_SURVEY, /* tables/elf_survey.h */
	INSPECT_JIT_LINES, /* tables/jit_code.h */
	INSPECT_JIT_LISTING, /* tables/jit_code.h */
};

enum inspect_reply {
	INSPECT_PART = 1, /* a piece of the reply; more follows */
	INSPECT_DONE, /* the last piece. A job that streams sends one reply after another */
	INSPECT_FAILED, /* the reason, as text */
};

#define INSPECT_MAX_REPLY (64 << 20)

/* Starts a job without waiting and returns the conversation; closing it ends the job. Any thread.
 */
int inspection_start(int inspector, const struct packet_out *job);

/*
 * Adds what has arrived to `reply`. Returns 0 once it is whole, -EAGAIN if more must come first,
 * or another failure with `error` set.
 */
int inspection_read(int conversation, GByteArray *reply, struct error *error);

/* Runs a job to its first reply, or to `deadline` on the monotonic clock. Not in the event loop. */
int inspection_run(int inspector, const struct packet_out *job, int64_t deadline, GByteArray *reply,
		   struct error *error);
