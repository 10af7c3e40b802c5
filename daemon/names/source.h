/*
 * A source of names turns places of one kind into frames. To add one, define its struct
 * name_source in a module of its own and list it in NAME_SOURCES. Event-loop thread only.
 */
#pragma once

#include "common/host_clock.h"
#include "ipc/inspection.h"
#include "ipc/link.h"
#include "ipc/messages.h"
#include "ipc/problems.h"
#include "model/code.h"
#include "model/runtime_notes.h"

/* How the resolver and its parts reach the other roles and the caches. */
struct resolver_context {
	bool has_stacks;
	bool has_runtimes; /* BPF walks Python's and Java's frames */
	uint32_t unwind_words; /* in BPF's pool */
	const char *opener_lacks; /* capabilities that it needs to reach every file, or NULL */
	const char *container_logs;
	struct host_clock clock;
	struct link *collector;
	struct link *opener;
	struct jobs *jobs;
	struct cache_policy *cache_policy;
	struct fetcher *fetcher;
	struct shelf *shelf;
	struct problems *problems;
	struct runtime_notes *runtime_notes;
};

/* Whether a name may yet change, and so how long its sample is kept for a correction. */
enum doubt {
	DOUBT_NONE, /* it is final */
	DOUBT_MAY_CHANGE, /* there is an answer, but a newer one may be on its way */
	DOUBT_AWAITED, /* the source has no answer yet, as when a file has not been read */
};

struct name_lookup {
	/* A source may change this to a place in another file, which is then looked up instead. */
	struct place place;
	uint64_t exec_id; /* BPF's id for the process; 0 if it is not known */
	uint32_t time_slot; /* as in struct count_key */
	/*
	 * The last answer, or one with no symbol. A source leaves it if it has none better. It adds
	 * no reference to the symbol, which must last until the next message, record or tick.
	 */
	struct frame frame;
};

/* `state` is what create() returned. Operations after name() may be NULL. */
struct name_source {
	/* A bit for each `enum place_file` that it names. PLACE_FIRST_FILE means every file. */
	uint32_t place_kinds;
	void *(*create)(const struct resolver_context *context);
	void (*destroy)(void *state);
	enum doubt (*name)(void *state, struct name_lookup *lookup);

	/* These get other sources' types too, and ignore them. Descriptors may be stolen. */
	void (*take_message)(void *state, struct packet *packet);
	void (*take_record)(void *state, const struct record *record);
	/* Before and after a tick's samples are named. */
	void (*begin_tick)(void *state);
	void (*end_tick)(void *state, const struct tick_message *tick);
	/*
	 * Rises whenever a place in this process (in any, for 0) may have a better name. A source
	 * that returns doubts needs it.
	 */
	uint64_t (*generation)(const void *state, uint64_t exec_id);
	/* Whether it is reading names that are worth waiting for. */
	bool (*is_busy)(const void *state);
	/* When a file was last seen or named, on the monotonic clock; 0 once it is forgotten. */
	int64_t (*last_used)(const void *state, uint64_t file);
};

/* clang-format off */
#define NAME_SOURCES(X) \
	X(files_source) \
	X(jits_source) \
	X(jvms_source) \
	X(kernel_names_source) \
	X(python_names_source)
/* clang-format on */

#define DECLARE_NAME_SOURCE(source) extern const struct name_source source;
NAME_SOURCES(DECLARE_NAME_SOURCE)
