/* Tells the collector how much CPU time the server spends on samples, for --max-cpu. */
#pragma once

#include "ipc/packet.h"

struct server;

/* Starts as zeros. For the event loop only. */
struct cost_meter {
	int64_t loop_time; /* the event loop's, on the collector's packets */
	int64_t told;
	unsigned int mixed_reports; /* how many more may hold the work of a recording or a mark */
};

/* The loop has handled `packet`, starting when clock_thread() gave `began`. */
void cost_meter_charge(struct server *server, const struct packet *packet, int64_t began);
