#include "service/privileges.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/procfs.h"

#define OVERFLOW_ID 65534
/* The kernel's PROC_USER_INIT_INO. */
#define HOST_USER_NAMESPACE 0xeffffffdU

#define ONE(capability) (UINT64_C(1) << (capability))
#define TO_SAMPLE (ONE(CAP_BPF) | ONE(CAP_PERFMON))
#define TO_CHANGE_USER (ONE(CAP_SETUID) | ONE(CAP_SETGID))
#define TO_GIVE_STATE (ONE(CAP_CHOWN) | ONE(CAP_FOWNER))
#define TO_OPEN_FILES (ONE(CAP_SYS_PTRACE) | ONE(CAP_DAC_READ_SEARCH) | ONE(CAP_CHECKPOINT_RESTORE))
/* These were split from CAP_SYS_ADMIN, which still implies them. */
#define PARTS_OF_ADMIN (TO_SAMPLE | ONE(CAP_CHECKPOINT_RESTORE))
#define FOR_ROOT                                                                      \
	(TO_SAMPLE | TO_CHANGE_USER | TO_GIVE_STATE | TO_OPEN_FILES | ONE(CAP_KILL) | \
	 ONE(CAP_SYSLOG))

static const struct {
	const char *name;
	cap_value_t value;
	unsigned int effects;
	const char *cost; /* NULL if its lack costs nothing or stops the start-up */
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
	  "dumps gets no names" },
	{ "CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, SPOILS_NAMES,
	  "other users' private or deleted programs and JIT dumps may get no names" },
	{ "CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, SPOILS_NAMES,
	  "it finds files only by their paths, and deleted or replaced programs and JIT dumps get "
	  "no names" },
	{ "CAP_SYSLOG", CAP_SYSLOG, SPOILS_NAMES,
	  "the kernel hides its addresses, and its samples go under [kernel] with no names" },
	{ "CAP_KILL", CAP_KILL, 0, "it cannot end a helper of its own that will not stop" },
};

bool privileges_has(cap_value_t capability)
{
	cap_t held = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(held, capability, CAP_EFFECTIVE, &value);
	cap_free(held);
	return value == CAP_SET;
}

int privileges_find_account(const char *name, struct account *account, struct error *error)
{
	const struct passwd *user = name ? getpwnam(name) : getpwnam("cachemon") ?: getpwnam("nobody");

	if (name && !user)
		return error_set(error, ENOENT, "run-as: there is no user %s", name);
	if (geteuid() != 0)
		*account = (struct account){ geteuid(), getegid() };
	else if (user)
		*account = (struct account){ user->pw_uid, user->pw_gid };
	else /* a bare container */
		*account = (struct account){ OVERFLOW_ID, OVERFLOW_ID };
	if (name && user->pw_uid != account->uid)
		return error_set(error, EPERM, "run-as: only root can become %s", name);
	return 0;
}

static int keep_only(const cap_value_t *wanted, size_t count, struct error *error)
{
	cap_t kept = cap_init();
	int result;

	for (size_t i = 0; i < count; i++) {
		if (!privileges_has(wanted[i]))
			continue;
		cap_set_flag(kept, CAP_PERMITTED, 1, &wanted[i], CAP_SET);
		cap_set_flag(kept, CAP_EFFECTIVE, 1, &wanted[i], CAP_SET);
	}
	result = cap_set_proc(kept) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		 prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	cap_free(kept);
	return result ? error_from_errno(error, "cannot drop capabilities") : 0;
}

int privileges_drop_all(const struct account *account, struct error *error)
{
	if (geteuid() == 0 &&
	    (setgroups(0, NULL) || setresgid(account->gid, account->gid, account->gid) ||
	     setresuid(account->uid, account->uid, account->uid)))
		return error_from_errno(error, "cannot become user %u", account->uid);
	return keep_only(NULL, 0, error);
}

int privileges_keep_for_collector(int proc, struct error *error)
{
	const cap_value_t wanted[] = { CAP_BPF,	       CAP_PERFMON,	    CAP_KILL,
				       CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH, CAP_SYS_ADMIN };
	/* Debian's level 3 requires CAP_SYS_ADMIN to open any event. */
	bool needs_admin = procfs_read_number(proc, "sys/kernel/perf_event_paranoid", 2) > 2 ||
			   !privileges_has(CAP_BPF) || !privileges_has(CAP_PERFMON);

	return keep_only(wanted, G_N_ELEMENTS(wanted) - !needs_admin, error);
}

int privileges_keep_for_opener(struct error *error)
{
	/* The first is for /proc/PID/map_files. */
	const cap_value_t wanted[] = {
		privileges_has(CAP_CHECKPOINT_RESTORE) ? CAP_CHECKPOINT_RESTORE : CAP_SYS_ADMIN,
		CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH, CAP_SETUID, CAP_SETGID
	};

	/* Root's groups would otherwise count when it opens a file as another user. */
	if (privileges_has(CAP_SETGID) && setgroups(0, NULL))
		return error_from_errno(error, "cannot drop groups");
	return keep_only(wanted, G_N_ELEMENTS(wanted), error);
}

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

/* Names the other missing capabilities too, so that an operator can add them all at once. */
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

int privileges_check(const struct account *account, struct error *error)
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

int privileges_explain_write(const char *what, const char *path, struct error *error)
{
	int cause = errno;

	if (cause == EACCES && geteuid() == 0 && !privileges_has(CAP_DAC_OVERRIDE))
		return error_set(error, EACCES,
				 "%s %s, which is in another user's directory: give the daemon "
				 "CAP_DAC_OVERRIDE",
				 what, path);
	return error_set(error, cause, "%s %s: %s", what, path, g_strerror(cause));
}

void privileges_explain_state(int result, struct error *error)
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

/* Whether CAP_SYSLOG would reveal kernel addresses. At level 2, no capability does. */
static bool syslog_shows_addresses(int proc)
{
	return procfs_read_number(proc, "sys/kernel/kptr_restrict", 2) < 2;
}

void privileges_report(const struct account *account, bool kernel_is_hidden, int proc,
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

char *privileges_lacked_for_files(void)
{
	return names_of(lacked(TO_OPEN_FILES));
}
