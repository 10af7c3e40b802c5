/* What stat and topdown share: choosing the target, running the command, and reading the counts. */
#pragma once

#include "client/command.h"
#include "client/connection.h"

struct counting {
	struct invocation *invocation;
	int64_t duration; /* nanoseconds; 0 for no limit */
	int64_t interval; /* 0 for none */
	/* Gets the counts of each interval, the last and shorter one too. */
	void (*on_interval)(struct counting *counting, json_object *counts);

	struct connection connection;
	int signals;
	int own_output; /* what standard output was, for the command */
	bool interrupted;
};

/*
 * Checks the options, --for among them, and connects. From then on standard output is the file of
 * --output, or else `report_fd`. Whatever the result, call counting_end().
 */
int counting_begin(struct counting *counting, int report_fd, struct error *error);
void counting_end(struct counting *counting);

/*
 * Counts once, and returns the command's exit status (0 if there is none) or a negative errno.
 * `*counts` is the result of count_stop, or NULL if the command could not be run.
 */
int counting_run(struct counting *counting, json_object **counts, struct error *error);

/* Prints a `left_out` array, with one line for all the events that share a reason. */
void counting_print_left_out(const json_object *left_out, const char *label);
