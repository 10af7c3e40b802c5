/* Prometheus's text format. */
#pragma once

#include <glib.h>

/* Adds name="value" to a list of labels. `value` may hold any bytes, and a long one is cut. */
void exposition_label(GString *labels, const char *name, const char *value);

/* A metric's heading is written with its first sample, so one with no samples leaves no trace. */
struct metric {
	GString *page;
	const char *name; /* a counter if it ends in _total, else a gauge */
	const char *help;
};

/* `labels` may be NULL. */
void exposition_sample(struct metric *metric, const char *labels, double value);
