/* Profiles for other tools. A format is a file here, and a line in common/protocol/methods.def. */
#pragma once

#include "keys/grouping.h"

/* Writes the file, and describes what it holds in the query's result. */
typedef int export_writer(struct query *query, const struct selection *selection,
			  struct spool *file);

#define FORMAT(id, name, features) export_writer export_##id;
#include "common/protocol/tables.def"

/* The same for jsonl with `closed`, which takes no selection. */
int export_closed(struct query *query, struct spool *file);

/* A pprof file that is within the default limits of Pyroscope and Parca. */
export_writer export_pprof_for_servers;

/* profile_load(), with the profile described in the query's result. */
int export_load(struct query *query, const struct selection *selection, unsigned int details,
		struct profile **profile);
/* What a format with a path for each sample (export/frames.h) loads. */
unsigned int export_path_details(const struct query *query);
/* "mem-wait: an estimate of ...", for a file's heading. The caller frees it. */
char *export_describe_event(const struct event *event);
/* Adds `event`, `native`, `unit` and `source`, so that no row can be taken for another kind. */
void export_describe_row_event(const struct event *event, json_object *row);

#define MAX_HOST_NAME 253

/* Where a row of JSON Lines comes from, for those who put many hosts' rows together. */
struct origin {
	char host[MAX_HOST_NAME + 1];
	char cpu[sizeof(((struct event *)NULL)->cpu)];
};

/* The host is the `host` parameter, else this machine's name. */
int origin_init(struct origin *origin, struct query *query);
/* Adds `host` and `cpu_model`. */
void origin_describe(const struct origin *origin, const struct event *event, json_object *row);
