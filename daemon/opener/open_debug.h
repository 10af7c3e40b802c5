/* Finds a binary's separate debug file where gdb would: in its own root, then in the daemon's. */
#pragma once

#include "ipc/messages.h"
#include "ipc/packet.h"

/* A binary's envelope and its candidates' go to the inspector in one packet. */
#define MAX_DEBUG_CANDIDATES (PACKET_MAX_FDS - 1)

/* What BPF said about a binary, kept so that the server can ask by id alone. */
struct debug_search {
	int64_t until; /* when it is forgotten */
	struct sampled_thread by;
	int root; /* of the process that mapped the binary; -1 if it had gone */
	char *path; /* of the binary */
	uint32_t owner; /* of the binary */
};

bool open_debug_request_is_valid(const struct find_debug_message *request);

/* Opens the candidates and returns how many. The inspector checks which of them matches. */
size_t open_debug(int proc, const struct debug_search *search,
		  const struct find_debug_message *request, int files[MAX_DEBUG_CANDIDATES]);
