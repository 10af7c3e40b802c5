/* A real store in a temporary folder, fed made-up batches on a made-up clock, and queried. */
#pragma once

#include "query/profile.h"
#include "store/store.h"

#define RIG_EPOCH (INT64_C(1767225600) * NS_PER_S) /* a midnight */
#define RIG_PERIOD 1000

/* What a made-up host runs in one bucket. */
struct rig_load {
	unsigned int samples;
	unsigned int services; /* processes that last */
	unsigned int functions;
	unsigned int newcomers; /* processes that are new, each with JIT code of its own */
};

struct rig {
	char *folder;
	int old_folder;
	struct config config;
	struct event_list events;
	struct query_context context;
	struct store *store;
	GRand *random;
	GPtrArray *symbols;
	struct symbol *jit;
	int64_t now;
	uint64_t sequence;
	uint32_t last_pid;
	int64_t samples; /* in all the batches made so far */
};

/* Enters the folder, as the server does. */
void rig_init(struct rig *rig, uint64_t max_bytes);
void rig_clear(struct rig *rig);
int rig_reopen(struct rig *rig, struct error *error);

struct process *rig_process(uint32_t pid);
/* Moves the clock on by `length`. */
struct batch *rig_batch(struct rig *rig, int64_t length, const struct rig_load *load);
/* Writes the batch as a bucket, and rolls up and expires as the daemon would. */
int rig_store(struct rig *rig, struct batch *batch, struct error *error);
/* Makes and stores this many. */
void rig_run(struct rig *rig, unsigned int buckets, int64_t length, const struct rig_load *load);

/* Runs a method as root, with `params` as JSON and perhaps a batch that is not yet stored. */
json_object *rig_ask(struct rig *rig, int (*report)(struct query *query), const char *params,
		     struct batch *unstored);
/* The samples since `since`, checking that a report by these keys adds up to them. */
int64_t rig_total(struct rig *rig, const char *by, int64_t since);
int64_t rig_sql(const char *sql);
/* Folds the buckets whose ids the query gives, each to so many bytes, and sweeps. */
void rig_trim(struct rig *rig, const char *buckets, int64_t bytes);
/* The percentage of a query's samples that are in the rows that `has` accepts. */
int64_t rig_share(struct rig *rig, const char *params, bool (*has)(json_object *row));
