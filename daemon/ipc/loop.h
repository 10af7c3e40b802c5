/* libevent, whose `struct event` is renamed here so that it can stand beside the model's. */
#pragma once

#define event loop_event
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#undef event
