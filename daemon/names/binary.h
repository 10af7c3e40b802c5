/*
 * One version of one inode, read once however many paths and processes lead to it: first its
 * identity, then a search for its debug file, then its symbols. After that the file is closed.
 */
#pragma once

#include "names/source.h"
#include "tables/symbol_table.h"

enum binary_state {
	BINARY_UNREAD,
	BINARY_IDENTIFYING,
	BINARY_SEEKING_DEBUG,
	BINARY_READING,
	BINARY_DONE, /* with a table, a failure, or both if a second reading failed */
};

struct binary {
	const struct resolver_context *context;
	uint64_t *generation; /* raised when names change */
	unsigned int users;

	enum binary_state state;
	int64_t state_since;
	unsigned int version; /* rises with each change to what follows */
	struct elf_identity identity;
	struct symbol_table *table;
	char *failure;
	bool debug_installed; /* under its build id, when last checked */
	unsigned int restores; /* of names that the shelf dropped */
	int64_t restore_at; /* the next comes no sooner */

	/* While it is being read */
	uint64_t file; /* the id by which the opener knows it; 0 for the vDSO */
	struct file_stamp stamp;
	int envelope;
	struct running_job *job;

	/* While its debug file is being fetched */
	int64_t fetching_since; /* 0 if it is not */
	int held; /* its envelope, kept briefly in case it is never sampled and opened again */
};

struct binary *binary_create(const struct resolver_context *context, uint64_t *generation);
void binary_destroy(struct binary *binary);

/* Whether it has not been read, or lacks names that were dropped, or a debug file may have come. */
bool binary_wants_reading(const struct binary *binary, int64_t now);
/* Takes the envelope. */
void binary_read(struct binary *binary, uint64_t file, struct file_stamp stamp, int envelope);
void binary_take_debug_files(struct binary *binary, const int *envelopes, size_t count);
void binary_tick(struct binary *binary, int64_t now);
/* Whether debuginfod, or reading it again, may yet give it more names. */
bool binary_awaits_fetch(const struct binary *binary, int64_t now);

/* The `advice` of its struct object, or NULL. The caller frees it. */
char *binary_advice(const struct binary *binary, const char *path);
