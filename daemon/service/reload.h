/* SIGHUP: the collector reads the settings and the token again, since only root may be able to. */
#pragma once

#include "collect/collector.h"

/*
 * Changes in `in_force`, and in the running daemon, what can change without a restart. Whatever
 * else has changed, or is wrong, becomes a problem.
 */
void reload_settings(struct config *in_force, struct collector *collector);
