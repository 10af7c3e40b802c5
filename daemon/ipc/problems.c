#include "ipc/problems.h"

#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "ipc/messages.h"

const char *problem_kind_name(enum problem_kind kind)
{
	static const char *const names[PROBLEM_KINDS] = {
		[PROBLEM_BPF_PART_REFUSED] = "bpf_part_refused",
		[PROBLEM_HOST_HIDDEN] = "host_hidden",
		[PROBLEM_MISSING_CAPABILITY] = "missing_capability",
		[PROBLEM_CGROUP_V1] = "cgroup_v1",
		[PROBLEM_STALLED] = "stalled",
		[PROBLEM_OPENS_HANG] = "opens_hang",
		[PROBLEM_RELOAD_FAILED] = "reload_failed",
		[PROBLEM_RESTART_NEEDED] = "restart_needed",
		[PROBLEM_SOCKET_LOST] = "socket_lost",
		[PROBLEM_CGROUP_LOST] = "cgroup_lost",
		[PROBLEM_OVER_MAX_CPU] = "over_max_cpu",
		[PROBLEM_NO_ROOM_FOR_TABLES] = "no_room_for_tables",
		[PROBLEM_UNNAMED_PODS] = "unnamed_pods",
	};

	return names[kind];
}

bool problems_take(struct problems *problems, const struct problem *change)
{
	struct problem *at = problems->list, *end = at + problems->count;

	while (at < end && (at->kind != change->kind || !g_str_equal(at->subject, change->subject)))
		at++;
	if (g_str_equal(at < end ? at->message.text : "", change->message.text))
		return false;
	if (!change->message.text[0]) {
		memmove(at, at + 1, (end - at - 1) * sizeof(*at));
		problems->count--;
	} else if (at < problems->list + MAX_PROBLEMS) {
		*at = *change;
		problems->count += at == end;
	}
	if (problems->outbox)
		outbox_post(problems->outbox, MESSAGE_PROBLEM, change, sizeof(*change));
	return true;
}

void problems_raise(struct problems *problems, enum problem_kind kind, const char *subject,
		    unsigned int effects, const char *format, ...)
{
	struct problem change = { .kind = kind, .effects = effects };
	va_list arguments;

	g_strlcpy(change.subject, subject, sizeof(change.subject));
	va_start(arguments, format);
	vsnprintf(change.message.text, sizeof(change.message.text), format, arguments);
	va_end(arguments);
	if (problems_take(problems, &change))
		log_line("%s", change.message.text);
}

void problems_clear(struct problems *problems, enum problem_kind kind, const char *subject,
		    const char *news)
{
	struct problem change = { .kind = kind };

	g_strlcpy(change.subject, subject, sizeof(change.subject));
	if (problems_take(problems, &change) && news)
		log_line("%s", news);
}

unsigned int problems_count(const struct problems *problems, enum problem_kind kind)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < problems->count; i++)
		count += problems->list[i].kind == kind;
	return count;
}
