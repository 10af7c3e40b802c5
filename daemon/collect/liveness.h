/* Tells a hardware event that did not happen from one that this host cannot count. Any thread. */
#pragma once

#include "pmu/pmu.h"

/* Whether the event counts, in either mode, during a few milliseconds of varied work of our own. */
bool liveness_test(const struct pmu_event *event);
