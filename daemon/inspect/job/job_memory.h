/*
 * A job starts with a small limit on its memory. When malloc() meets that limit, the job asks the
 * inspector to raise it, and sleeps until it has. So no library ever sees an allocation fail, which
 * libdw would pass off as missing debug information. A job that cannot have more is ended.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The inspector answers with one byte. */
struct memory_request {
	uint64_t bytes;
	uint64_t has_replied; /* so the job cannot be started again */
};

/* Makes this process a job, which asks on `socket`. */
void job_memory_connect(int socket);
void job_memory_note_reply(void);
/* For memory that is not from malloc(). False if this process is no job. */
bool job_memory_grow(size_t bytes);
