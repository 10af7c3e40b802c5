/* The filters that are the same on every report. */
#pragma once

#include "client/command.h"

extern const struct command_option filter_options[], filter_range_options[];

/* Tells the daemon whose pids these are, so that both ways they are what the caller's ps shows. */
void filters_add_pid_namespace(json_object *params);
