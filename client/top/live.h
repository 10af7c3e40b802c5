#pragma once

#include "client/command.h"

/* Runs the full-screen `top` until the user leaves. -ENOTTY if the terminal cannot show it. */
int live_run(const struct invocation *invocation, struct error *error);
