#include "inspect/sandbox.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "common/cleanup.h"
#include "common/sanitizer.h"

#define MAX_OPEN_FILES 64
#define MAX_STACK (1 << 20)

static const int plain_calls[] = {
	SCMP_SYS(read),		SCMP_SYS(pread64),
	SCMP_SYS(lseek),	SCMP_SYS(fstat),
	SCMP_SYS(fgetxattr),	SCMP_SYS(close),
	SCMP_SYS(recvmsg),	SCMP_SYS(sendmsg),
	SCMP_SYS(poll),		SCMP_SYS(ppoll),
	SCMP_SYS(brk),		SCMP_SYS(munmap),
	SCMP_SYS(mremap),	SCMP_SYS(madvise),
	SCMP_SYS(futex),	SCMP_SYS(clock_gettime),
	SCMP_SYS(gettimeofday), SCMP_SYS(alarm),
	SCMP_SYS(setitimer),	SCMP_SYS(getpid),
	SCMP_SYS(gettid),	SCMP_SYS(geteuid),
	SCMP_SYS(getrandom),	SCMP_SYS(sched_yield),
	SCMP_SYS(sigaltstack),	SCMP_SYS(rt_sigprocmask),
	SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
	SCMP_SYS(exit),		SCMP_SYS(exit_group),
	SCMP_SYS(rt_sigaction),
};

/* Allowed when `argument & mask` is `value`. */
static const struct {
	int call;
	unsigned int argument;
	uint64_t mask;
	uint64_t value;
} guarded_calls[] = {
	/* These kinds of memory would escape RLIMIT_DATA. */
	{ SCMP_SYS(mmap), 3, MAP_SHARED | MAP_GROWSDOWN, 0 },
	{ SCMP_SYS(mprotect), 2, PROT_EXEC, 0 },
	/* How glibc spells fstat(). */
	{ SCMP_SYS(newfstatat), 3, UINT32_MAX, AT_EMPTY_PATH },
	/* How libelf checks a descriptor. */
	{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFD },
	{ SCMP_SYS(write), 0, UINT32_MAX, STDERR_FILENO },
};

static int export_filter(int file)
{
	/* An error rather than a kill, since libraries look for optional files and cope. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result = filter ? 0 : -ENOMEM;

	for (size_t i = 0; i < G_N_ELEMENTS(plain_calls) && result == 0; i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
	for (size_t i = 0; i < G_N_ELEMENTS(guarded_calls) && result == 0; i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, guarded_calls[i].call, 1,
					  SCMP_CMP(guarded_calls[i].argument, SCMP_CMP_MASKED_EQ,
						   guarded_calls[i].mask, guarded_calls[i].value));
	if (result == 0)
		result = seccomp_export_bpf(filter, file);
	seccomp_release(filter);
	return result;
}

int sandbox_init(struct sandbox *sandbox, struct error *error)
{
	AUTO_FD int file = memfd_create("filter", MFD_CLOEXEC);
	int result = file < 0 ? -errno : export_filter(file);
	ssize_t size;

	if (result < 0)
		return error_set(error, -result, "cannot build the inspector's sandbox: %s",
				 strerror(-result));
	size = pread(file, sandbox->program, sizeof(sandbox->program), 0);
	if (size <= 0 || size == sizeof(sandbox->program))
		return error_set(error, EFBIG, "cannot read back the inspector's sandbox");
	sandbox->length = size / sizeof(sandbox->program[0]);
	sandbox->null = open("/dev/null", O_RDWR | O_CLOEXEC);
	return sandbox->null < 0 ? error_from_errno(error, "cannot open /dev/null") : 0;
}

static int lower_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return -1;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, most);
	return setrlimit(resource, &limit);
}

int sandbox_limit_heap(pid_t child, uint64_t heap_bytes)
{
	struct rlimit limit;

	if (SANITIZED)
		return 0;
	if (prlimit(child, RLIMIT_DATA, NULL, &limit))
		return -errno;
	limit.rlim_cur = heap_bytes;
	return prlimit(child, RLIMIT_DATA, &limit, NULL) ? -errno : 0;
}

int sandbox_enter(const struct sandbox *sandbox, pid_t parent, uint64_t heap_bytes)
{
	struct sock_fprog program = { sandbox->length, (struct sock_filter *)sandbox->program };

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || prctl(PR_SET_DUMPABLE, 0) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return -errno;
	if (getppid() != parent)
		return -ESRCH;
	if (dup2(sandbox->null, STDIN_FILENO) < 0 || dup2(sandbox->null, STDOUT_FILENO) < 0)
		return -errno;
	/* A sanitizer reserves terabytes of address space, and reports on stderr. */
	if (!SANITIZED &&
	    (dup2(sandbox->null, STDERR_FILENO) < 0 || lower_limit(RLIMIT_STACK, MAX_STACK) ||
	     sandbox_limit_heap(0, heap_bytes)))
		return -errno;
	if (lower_limit(RLIMIT_CORE, 0) || lower_limit(RLIMIT_NOFILE, MAX_OPEN_FILES) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return -errno;
	return 0;
}
