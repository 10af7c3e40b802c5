/* Inspector jobs run from the event loop, a few at a time. Event-loop thread only. */
#pragma once

#include "ipc/inspection.h"

struct event_base;
struct jobs;
struct running_job;

/* Gets a reply, which it may keep a reference to; or NULL and why there is none. */
typedef void job_callback(void *context, GByteArray *reply, const char *failure);

struct jobs *jobs_create(struct event_base *base, int inspector);
/* Every job's owner must have cancelled it. */
void jobs_destroy(struct jobs *jobs);
/* Jobs, other than streams, that are waiting or running. */
unsigned int jobs_backlog(const struct jobs *jobs);

/* Calls `done` once, later, and the job is gone by then. The descriptors stay the caller's. */
struct running_job *jobs_start(struct jobs *jobs, const struct packet_out *job, job_callback *done,
			       void *context);
/* Starts at once and has no deadline. `take` gets each reply, and the job is gone after a NULL. */
struct running_job *jobs_stream(struct jobs *jobs, const struct packet_out *job, job_callback *take,
				void *context);
/* Sends a further packet to a stream, or fails rather than wait. */
int jobs_send(struct running_job *job, const struct packet_out *packet);
/* Ends `*job`, if there is one, with no further call, and clears the pointer. */
void jobs_cancel(struct running_job **job);
