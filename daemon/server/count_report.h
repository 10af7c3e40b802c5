/* The collector's counts as results of the socket's methods. The caller puts each. Any thread. */
#pragma once

#include "common/json.h"
#include "ipc/counting.h"
#include "model/event_list.h"

/* Only which events are left out. */
json_object *count_report_start(const struct counting_reply *reply);

/* With `recent`, only what was counted since the reply before. */
json_object *count_report_stat(const struct counting_reply *reply, bool recent);

/* `sampled` is what the daemon samples, which decides the command that the report ends with. */
json_object *count_report_topdown(const struct counting_reply *reply,
				  const struct event_list *sampled);

/* `sampled` is NULL if the survey was of another model. */
json_object *count_report_events(const struct counting_reply *reply,
				 const struct event_list *sampled);
