/*
 * The closed list of packets between the server and the collector's two processes. The server is
 * unprivileged and reads what users send, so whatever comes from it is checked before use: it can
 * refer to what BPF has seen, but never name a path or a user.
 */
#pragma once

#include <limits.h>

#include "bpf/shared/hotspot.h"
#include "bpf/shared/samples.h"
#include "common/clock.h"
#include "model/event.h"
#include "model/event_list.h"
#include "model/jit_runtime.h"
#include "tables/elf_identity.h"
#include "tables/jit_table.h"

#define LONGEST_PAUSE (86400 * NS_PER_S)
#define MAX_TOKEN_BYTES 1024

enum message_type {
	/* Collector to server */
	MESSAGE_LOADED = 1, /* struct loaded_message; the first of all */
	MESSAGE_PROBLEM, /* struct problem (ipc/problems.h) */
	MESSAGE_STARTED, /* struct started_message: sampling has begun */
	MESSAGE_RECORDS, /* records from BPF, each padded to 8 bytes */
	MESSAGE_COUNTS, /* struct count_entry[]; the records that they refer to came first */
	MESSAGE_TICK, /* struct tick_message: closes the counts since the last one */
	MESSAGE_SETTINGS, /* struct settings_message, after a reload */
	MESSAGE_LISTENER, /* a socket to listen on, in place of one whose name has gone */

	/* Server to collector */
	MESSAGE_READY, /* the store is open */
	MESSAGE_TICK_NOW, /* asks for a tick with TICK_WAS_ASKED_FOR */
	MESSAGE_PAUSE, /* an int64_t of ns, 0 to resume; asks for a tick with TICK_ANSWERS_PAUSE */
	MESSAGE_FORGET_FILE, /* a file's id: open it again when it is next sampled */
	MESSAGE_UNWIND_STORE, /* ipc/unwind_store.h */
	MESSAGE_UNWIND_BIND, /* struct unwind_bind_message */
	MESSAGE_PYTHON_BIND, /* struct python_bind_message */
	MESSAGE_JVM_BIND, /* struct jvm_bind_message; or its `exec_id` alone, to undo that */
	MESSAGE_LOAD_RECIPES, /* struct site_recipe_message[] (shared/mem_wait/site_record.h) */
	MESSAGE_RECORD, /* ipc/recording.h */
	MESSAGE_COUNT, /* struct counting_request, with two descriptors (ipc/counting.h) */
	MESSAGE_COST, /* struct cost_message */

	/* Opener to server */
	MESSAGE_FILE_SEEN, /* struct file_message, with the path that BPF read */
	MESSAGE_FILE_OPENED, /* struct file_message, with an envelope unless `failure` is set */
	MESSAGE_DEBUG_FILES, /* a file's id, with an envelope for each candidate */
	MESSAGE_CODE_SEEN, /* struct code_message */
	MESSAGE_JIT_OPENED, /* struct jit_message, with an envelope if it has a key */
	MESSAGE_CODE_COMPARED, /* struct compare_message, with its verdicts */
	MESSAGE_JVM_OPENED, /* struct jvm_message, with envelopes for libjvm.so and the memory */
	MESSAGE_POD_LINK, /* struct pod_link_message */
	MESSAGE_POD_FOLDER, /* an int32_t: 0 if the folder has links, else an errno or ENODATA */

	/* Server to opener */
	MESSAGE_FIND_DEBUG, /* struct find_debug_message: the answer to each file opened */
	MESSAGE_OPEN_JIT, /* struct open_jit_message */
	MESSAGE_COMPARE_CODE, /* struct compare_message */

	/* Collector to server, and server to opener and inspector */
	MESSAGE_PING,
	MESSAGE_ALIVE, /* the answer: a bool, true if all that it runs or watches is working */
};

/* The events and stacks that remain, after any BPF code that the kernel refused is left out. */
struct loaded_message {
	struct event_list events;
	bool has_stacks;
	bool has_runtimes;
};

struct started_message {
	uint64_t bpf_bytes;
	uint64_t periods[MAX_EVENTS];
	int32_t opener_pid;
	uint32_t stall_patience; /* as in struct stall_watch */
};

struct settings_message {
	uint32_t rate;
	bool metrics_detail;
	char token[MAX_TOKEN_BYTES + 1]; /* empty to ask for none */
	char news[256]; /* to log once they are in force */
};

struct count_entry {
	struct count_key key;
	struct count_value value;
};

enum tick_flag {
	TICK_WAS_ASKED_FOR = 1,
	TICK_IS_LAST = 2,
	TICK_ANSWERS_PAUSE = 4,
};

struct event_tick {
	uint64_t period; /* in force from now on */
	uint64_t lost; /* samples that found the counts map full */
	uint64_t skipped; /* samples that the kernel counted but kept from BPF */
	int64_t covered; /* as in struct coverage */
	int64_t extrapolated;
	uint32_t state; /* enum event_state */
	bool multiplexed;
	bool throttled;
};

/* How sampling stands against --max-cpu. Shares are of the host's CPUs. */
struct budget_tick {
	double limit;
	double share; /* lately, with BPF's */
	double bpf_share;
	int64_t bpf_time; /* since the start */
	uint32_t rate; /* from now on */
	uint32_t stacks_one_in; /* likewise */
	uint32_t stacks_were_one_in; /* in this tick */
};

struct tick_message {
	int64_t end; /* on the wall clock */
	int64_t duration; /* on the monotonic clock */
	int64_t pause_left; /* 0 unless it is paused from now on */
	uint32_t epoch; /* later counts refer only to records of this epoch or later ones */
	uint32_t names_epoch; /* the same for the records of the kernel's and Python's names */
	uint32_t flags;
	struct budget_tick budget;
	struct event_tick events[MAX_EVENTS];
};

struct cost_message {
	int64_t cpu_time; /* that the server has spent on samples since the start */
	uint64_t is_mixed; /* not 0 if the latest of it includes work for a recording or a mark */
};

struct unwind_bind_message {
	uint64_t file;
	uint64_t table;
};

struct python_bind_message {
	uint64_t file;
	struct python_file python;
};

struct jvm_bind_message {
	uint64_t exec_id;
	struct jvm_layout layout;
};

struct jvm_message {
	uint64_t exec_id;
	uint64_t library; /* the address at which libjvm.so starts */
	uint32_t pid;
	int32_t failure; /* an errno */
};

struct file_message {
	uint64_t id;
	uint64_t content;
	struct file_stamp stamp;
	int32_t failure; /* an errno */
	char path[PATH_MAX]; /* cut short after its NUL */
};

/* Every link is sent again this often, so that the server can forget those that have gone. */
#define POD_LINKS_REPEAT (300 * NS_PER_S)

/* One of the kubelet's links to a container's log. */
struct pod_link_message {
	char name[NAME_MAX + 1];
	char target[1024]; /* empty if it is no link */
};

struct find_debug_message {
	uint64_t id;
	/* With both empty, the opener only closes the file's root directory. */
	char build_id[BUILD_ID_TEXT_SIZE];
	char debug_link[DEBUG_LINK_SIZE];
};

struct code_message {
	uint64_t exec_id;
	uint64_t start;
	uint64_t end;
	uint64_t file; /* the file that the region is a copy of; 0 if none */
	uint64_t bias; /* address - bias = offset in that file */
};

struct open_jit_message {
	uint64_t exec_id; /* of a code_message */
	uint64_t with_lenders;
};

/* A lender is a process that another was forked from, whose file names the code that was copied. */
#define MAX_LENDERS 4
#define MAX_COMPARISONS 32

/* Times are on the monotonic clock. */
struct jit_loan {
	int64_t fork_earliest;
	int64_t fork_latest;
	int64_t gone_by; /* when the lender was found to have exited, or 0 */
	uint32_t generations; /* 1 for the parent, and so on; 0 if the line to it is broken */
	bool is_writable; /* the borrower has the file open, and may add its own code to it */
};

/* Memory that holds the same code for every process that has this `id`; or zeros. */
struct shared_code {
	uint64_t id;
	uint64_t start;
	uint64_t end;
};

enum code_verdict {
	CODE_NOT_COMPARED,
	CODE_IS_SAME,
	CODE_DIFFERS,
	CODE_ONLY_IN_CHILD,
};

/* Whether a process's ancestors have the code that it has. */
struct compare_message {
	uint64_t exec_id;
	struct code_comparison {
		uint64_t address;
		uint32_t size; /* 0 for an unused entry */
		uint16_t generations;
		uint16_t verdict;
	} code[MAX_COMPARISONS];
};

/* One is sent for each lender, nearest first, and then one for the process itself. */
struct jit_message {
	uint64_t exec_id;
	uint64_t key; /* the same for one file, whichever process it is found from; 0 for no file */
	struct jit_clock clock;
	int32_t format; /* enum jit_format */
	bool is_lent;
	struct jit_loan loan;

	/* Only in the last */
	bool is_gone;
	struct jit_runtime runtime;
	struct shared_code shared;
	uint64_t library_start; /* not 0 if two more envelopes follow, for INSPECT_JIT_OBJECTS */
};
