/* A TCP address to listen on, as the `metrics` setting spells it. */
#pragma once

#include <netinet/in.h>

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* PORT, IPV4:PORT or [IPV6]:PORT. No address, or "localhost", is 127.0.0.1. -EINVAL otherwise. */
int address_parse(const char *text, union address *address);
/* The caller frees it. */
char *address_format(const union address *address);
