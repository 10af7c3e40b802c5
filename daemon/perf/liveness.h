/* Tells a hardware event that did not happen from one that this host cannot count. Any thread. */
#pragma once

#include "perf/loss_accounting.h"
#include "pmu/pmu.h"

/*
 * Counts the event, in either mode, during a few milliseconds of varied work of our own. Silence
 * is death only if that work is sure to cause the event, and it had a counter all the while.
 */
enum vitality liveness_test(const struct pmu_event *event);
