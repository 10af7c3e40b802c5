/* One recording, from the server's request until its target exits, its time is up or it is stopped.
 */
#pragma once

#include "count/count_session.h"
#include "ipc/recording.h"

bool record_request_is_valid(const struct recording_request *request);

/* Blocks until it is over. `claim` has entered the quota, and is still to leave it. */
void record_session_run(struct count_context *context, const struct recording_request *request,
			struct count_claim *claim, int channel);
void record_session_refuse(int channel, int failure, const struct error *error);
