#include "service/capabilities.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/procfs.h"

/* The kernel's PROC_USER_INIT_INO. */
#define HOST_USER_NAMESPACE 0xeffffffdU

#define ONE(capability) (UINT64_C(1) << (capability))
#define TO_SAMPLE (ONE(CAP_BPF) | ONE(CAP_PERFMON))
#define TO_CHANGE_USER (ONE(CAP_SETUID) | ONE(CAP_SETGID))
#define TO_GIVE_STATE (ONE(CAP_CHOWN) | ONE(CAP_FOWNER))
#define TO_OPEN_FILES (ONE(CAP_SYS_PTRACE) | ONE(CAP_DAC_READ_SEARCH) | ONE(CAP_CHECKPOINT_RESTORE))
/* These were split from CAP_SYS_ADMIN, which still does for them. */
#define PARTS_OF_ADMIN (TO_SAMPLE | ONE(CAP_CHECKPOINT_RESTORE))
#define FOR_ROOT                                                                      \
	(TO_SAMPLE | TO_CHANGE_USER | TO_GIVE_STATE | TO_OPEN_FILES | ONE(CAP_KILL) | \
	 ONE(CAP_SYSLOG))

static const struct {
	const char *name;
	cap_value_t value;
	unsigned int effects;
	const char *cost; /* NULL if it either starts and loses nothing, or does not start */
} capabilities[] = {
	{ "CAP_BPF", CAP_BPF, 0, NULL },
	{ "CAP_PERFMON", CAP_PERFMON, 0, NULL },
	{ "CAP_SETUID", CAP_SETUID, SPOILS_NAMES,
	  "it cannot read the JIT maps and debug files that other users keep to themselves" },
	{ "CAP_SETGID", CAP_SETGID, SPOILS_NAMES,
	  "it cannot read the JIT maps and debug files that are open only to a group" },
	{ "CAP_CHOWN", CAP_CHOWN, 0, NULL },
	{ "CAP_FOWNER", CAP_FOWNER, 0, NULL },
	{ "CAP_SYS_PTRACE", CAP_SYS_PTRACE, SPOILS_NAMES,
	  "it cannot look into other processes, and code in containers, deleted files and JIT "
	  "dumps "
	  "gets no names" },
	{ "CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, SPOILS_NAMES,
	  "other users' private or deleted programs and JIT dumps may get no names" },
	{ "CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, SPOILS_NAMES,
	  "it finds files only by their paths, and deleted or replaced programs and JIT dumps get "
	  "no "
	  "names" },
	{ "CAP_SYSLOG", CAP_SYSLOG, SPOILS_NAMES,
	  "the kernel hides its addresses, and its samples go under [kernel] with no names" },
	{ "CAP_KILL", CAP_KILL, 0, "it cannot end a helper of its own that will not stop" },
};

static uint64_t lacked(uint64_t wanted)
{
	if (privileges_has(CAP_SYS_ADMIN))
		wanted &= ~PARTS_OF_ADMIN;
	for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++)
		if (privileges_has(capabilities[i].value))
			wanted &= ~ONE(capabilities[i].value);
	return wanted;
}

/* "A, B and C"; NULL for none. */
static char *names_of(uint64_t set)
{
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++) {
		if (!(set & ONE(capabilities[i].value)))
			continue;
		set &= ~ONE(capabilities[i].value);
		if (names->len)
			g_string_append(names, set ? ", " : " and ");
		g_string_append(names, capabilities[i].name);
	}
	return g_string_free(names, !names->len);
}

/* Names the rest too, so that an operator need not find them one start at a time. */
static int refuse(const char *what, uint64_t missing, struct error *error)
{
	g_autofree char *names = names_of(missing);
	g_autofree char *others = names_of(lacked(FOR_ROOT) & ~missing);

	if (geteuid())
		return error_set(error, EPERM, "%s: run it as root (sudo), or give it %s", what,
				 names);
	return error_set(error, EPERM, "%s: give the daemon %s%s%s", what, names,
			 others ? "; it also lacks " : "", others ?: "");
}

int capabilities_check(const struct account *account, struct error *error)
{
	uint64_t to_leave_root = ONE(CAP_SETGID) | (account->uid ? ONE(CAP_SETUID) : 0);
	struct stat namespace;

	if (stat("/proc/self/ns/user", &namespace) == 0 && namespace.st_ino != HOST_USER_NAMESPACE)
		return error_set(error, EPERM,
				 "no privilege to sample: in a user namespace, CAP_BPF and "
				 "CAP_PERFMON do not count; run it as the host's root, with "
				 "--userns=host (Docker, Podman) or hostUsers: true (Kubernetes)");
	if (lacked(TO_SAMPLE))
		return refuse("no privilege to sample", lacked(TO_SAMPLE), error);
	if (geteuid() == 0 && lacked(to_leave_root))
		return refuse("cannot change to the run-as user", lacked(to_leave_root), error);
	return 0;
}

void capabilities_explain_state(int result, struct error *error)
{
	uint64_t missing = lacked(result == -EPERM ? TO_GIVE_STATE : ONE(CAP_DAC_READ_SEARCH));
	const struct error cause = *error;

	if (result != -EPERM && result != -EACCES)
		return;
	if (geteuid())
		error_format(error, "%s: give --state-dir a directory that user %u owns",
			     cause.text, geteuid());
	else if (missing)
		refuse(cause.text, missing, error);
}

/* At 2, no capability shows them. */
static bool syslog_shows_addresses(int proc)
{
	return procfs_read_number(proc, "sys/kernel/kptr_restrict", 2) < 2;
}

void capabilities_report(const struct account *account, bool kernel_is_hidden, int proc,
			 struct problems *problems)
{
	uint64_t missing = lacked(
		TO_OPEN_FILES | TO_CHANGE_USER | (account->uid != geteuid() ? ONE(CAP_KILL) : 0) |
		(kernel_is_hidden && syslog_shows_addresses(proc) ? ONE(CAP_SYSLOG) : 0));

	for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++)
		if (missing & ONE(capabilities[i].value))
			problems_raise(problems, PROBLEM_MISSING_CAPABILITY, capabilities[i].name,
				       capabilities[i].effects,
				       "The daemon lacks %s, so %s. Add it to the unit's or the "
				       "container's capabilities.",
				       capabilities[i].name, capabilities[i].cost);
	if (kernel_is_hidden && !(missing & ONE(CAP_SYSLOG)))
		log_line("the kernel hides its addresses, so its samples go under [kernel] with no "
			 "names");
}

char *capabilities_lacked_for_files(void)
{
	return names_of(lacked(TO_OPEN_FILES));
}
