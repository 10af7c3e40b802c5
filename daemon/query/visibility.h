/*
 * Who may see what: every report, export and note asks here. A trusted caller (ipc/caller.h) sees
 * every sample. Any other sees only the user-mode samples of their own processes.
 */
#pragma once

#include "common/json.h"
#include "ipc/caller.h"
#include "model/process.h"
#include "tables/file_copy.h"

/* The owner of the marks and recordings that trusted callers make, and that anyone may use. */
#define SHARED_OWNER 0

/* Other users' samples, and whatever tells of them, such as a count for the whole host. */
static inline bool may_see_others(const struct caller *caller)
{
	return caller->trusted;
}

static inline bool may_see_process(const struct caller *caller, const struct process *process)
{
	return may_see_others(caller) || process->uid == caller->uid;
}

/* Its samples, even those taken in the caller's own processes. */
static inline bool may_see_kernel(const struct caller *caller)
{
	return caller->trusted;
}

/* Quotations from the config file, which may be closed to others. */
static inline bool may_see_settings(const struct caller *caller)
{
	return caller->trusted;
}

/* A file's code, lines and types. Being trusted does not open a file. */
static inline bool may_read_file(const struct caller *caller, struct file_access access)
{
	return file_access_allows(access, caller->uid, (const gid_t *)caller->groups->data,
				  caller->groups->len);
}

/*
 * Whether the caller must also be able to reach the file's folder. Root can, and a caller who sees
 * only their own samples has shown it by running the file.
 */
static inline bool must_reach_folder(const struct caller *caller, struct file_access access)
{
	return may_see_others(caller) && caller->uid && caller->uid != access.owner;
}

/* Whose marks and recordings the caller makes, and finds first. */
static inline uid_t owner_for(const struct caller *caller)
{
	return caller->trusted ? SHARED_OWNER : caller->uid;
}

/* Adds a count for the whole host, or null if the caller may not see it. */
static inline void set_host_count(const struct caller *caller, json_object *out, const char *key,
				  int64_t count)
{
	json_set_int_if(may_see_others(caller), out, key, count);
}
