#include "service/privileges.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>

#include "common/cleanup.h"
#include "common/procfs.h"

#define OVERFLOW_ID 65534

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
	/* Debian's level 3 asks CAP_SYS_ADMIN of whoever opens an event. */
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
