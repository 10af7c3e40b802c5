/*
 * What is wrong with the daemon or with where it runs. Whichever role finds a problem logs it, and
 * the server shows it in `status`, in the metrics and under the reports that it explains.
 */
#pragma once

#include "common/error.h"
#include "ipc/outbox.h"

#define MAX_PROBLEMS 24

enum problem_kind {
	PROBLEM_BPF_PART_REFUSED,
	PROBLEM_HOST_HIDDEN,
	PROBLEM_MISSING_CAPABILITY,
	PROBLEM_CGROUP_V1,
	PROBLEM_STALLED,
	PROBLEM_OPENS_HANG,
	PROBLEM_RELOAD_FAILED,
	PROBLEM_RESTART_NEEDED,
	PROBLEM_SOCKET_LOST,
	PROBLEM_CGROUP_LOST,
	PROBLEM_OVER_MAX_CPU,
	PROBLEM_NO_ROOM_FOR_TABLES,
	PROBLEM_UNNAMED_PODS,
	PROBLEM_KINDS
};

/* Which reports with samples mention a problem. An empty report mentions every problem. */
enum problem_effect {
	SPOILS_SAMPLES = 1 << 0,
	SPOILS_PROCESSES = 1 << 1, /* some are left out whole */
	SPOILS_NAMES = 1 << 2,
	SPOILS_STACKS = 1 << 3,
	SPOILS_CGROUPS = 1 << 4,
	SPOILS_PODS = 1 << 5,
};

struct problem {
	uint32_t kind;
	uint32_t effects;
	char subject[32]; /* tells problems of one kind apart; may be empty */
	struct error message; /* whole sentences, with the remedy */
};

/* One thread's; it may be copied. */
struct problems {
	struct outbox *outbox; /* if set, each change goes there as a MESSAGE_PROBLEM */
	unsigned int count;
	struct problem list[MAX_PROBLEMS];
};

/* As `status` and the metrics give it. */
const char *problem_kind_name(enum problem_kind kind);

/* Logs the message, unless that is what the problem says already. */
void problems_raise(struct problems *problems, enum problem_kind kind, const char *subject,
		    unsigned int effects, const char *format, ...)
	__attribute__((format(printf, 5, 6)));
/* If there is such a problem, ends it and logs `news`, which may be NULL. */
void problems_clear(struct problems *problems, enum problem_kind kind, const char *subject,
		    const char *news);
/* Applies a MESSAGE_PROBLEM, in which an empty message ends it. False if that changes nothing. */
bool problems_take(struct problems *problems, const struct problem *change);

unsigned int problems_count(const struct problems *problems, enum problem_kind kind);
