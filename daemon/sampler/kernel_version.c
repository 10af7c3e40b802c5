#include "sampler/kernel_version.h"

#include <sys/utsname.h>

#include "common/cleanup.h"
#include "common/procfs.h"

struct version {
	unsigned long major, minor, patch;
};

static struct version parse(const char *text)
{
	struct version version = { 0 };
	char *rest;

	version.major = strtoul(text, &rest, 10);
	if (*rest == '.')
		version.minor = strtoul(rest + 1, &rest, 10);
	if (*rest == '.')
		version.patch = strtoul(rest + 1, &rest, 10);
	return version;
}

/* Debian and Ubuntu keep the release at 6.1.0, and give the patch level among other words. */
static struct version find_version(const char *release, const char *build)
{
	g_auto(GStrv) words = g_strsplit_set(build, " :\n", -1);
	struct version version = parse(release);

	for (char **word = words; *word; word++) {
		struct version named = parse(*word);

		if (named.major == version.major && named.minor == version.minor)
			version.patch = MAX(version.patch, named.patch);
	}
	return version;
}

/*
 * Before "mm: Fix copy_from_user_nofault()", reading user memory could take a lock that the
 * interrupted code already held.
 */
static bool can_lock_up(struct version version)
{
	return version.major == 6 &&
	       ((version.minor == 1 && version.patch < 36) || version.minor == 2 ||
		(version.minor == 3 && version.patch < 10));
}

int kernel_version_check(const char *release, const char *build, struct error *error)
{
	struct version version = find_version(release, build);

	if (version.major < 6 || (version.major == 6 && version.minor < 1))
		return error_set(
			error, EOPNOTSUPP,
			"this is Linux %s, and 6.1.36 or later is needed. If yours has 6.1's BPF "
			"and \"mm: Fix copy_from_user_nofault()\" backported, set "
			"--ignore-kernel-version on.",
			release);
	if (can_lock_up(version))
		return error_set(
			error, EOPNOTSUPP,
			"this is Linux %lu.%lu.%lu, where reading a program's memory in an "
			"interrupt can lock up the whole host: upgrade to 6.1.36 or a later 6.1, "
			"or to 6.3.10 or later. If yours has \"mm: Fix copy_from_user_nofault()\" "
			"backported, set --ignore-kernel-version on.",
			version.major, version.minor, version.patch);
	return 0;
}

int kernel_version_check_own(int proc, struct error *error)
{
	g_autofree char *signature = procfs_read(proc, "version_signature"); /* Ubuntu's */
	g_autofree char *build = NULL;
	struct utsname system;

	uname(&system);
	build = g_strjoin(" ", system.version, signature, NULL);
	return kernel_version_check(system.release, build, error);
}
