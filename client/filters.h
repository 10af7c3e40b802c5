/* The filters that are the same on every report. */
#pragma once

#include "client/command.h"

/* Tells the daemon whose pids these are, so that both ways they are what the caller's ps shows. */
void filters_add_pid_namespace(json_object *params);
