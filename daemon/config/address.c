#include "config/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <stdint.h>
#include <string.h>

int address_parse(const char *text, union address *address)
{
	const char *colon = strrchr(text, ':');
	g_autofree char *host = g_strndup(text, colon ? colon - text : 0);
	size_t length = strlen(host);
	guint64 port;

	if (!g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 1, UINT16_MAX, &port, NULL))
		return -EINVAL;
	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		address->v6 =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1 ? 0 : -EINVAL;
	}
	address->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
					    .sin_port = htons(port),
					    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	if (!length || g_ascii_strcasecmp(host, "localhost") == 0)
		return 0;
	return inet_pton(AF_INET, host, &address->v4.sin_addr) == 1 ? 0 : -EINVAL;
}

char *address_format(const union address *address)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6)
		return g_strdup_printf(
			"[%s]:%u", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			ntohs(address->v6.sin6_port));
	return g_strdup_printf("%s:%u",
			       inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			       ntohs(address->v4.sin_port));
}
