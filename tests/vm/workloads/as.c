/* as USER COMMAND...: runs the command as that user. Debian's busybox has no su. */
#include <err.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const struct passwd *user = argc > 2 ? getpwnam(argv[1]) : NULL;

	if (!user)
		errx(2, "usage: as USER COMMAND...");
	if (initgroups(argv[1], user->pw_gid) || setgid(user->pw_gid) || setuid(user->pw_uid))
		err(1, "cannot become %s", argv[1]);
	execvp(argv[2], argv + 2);
	err(127, "%s", argv[2]);
}
