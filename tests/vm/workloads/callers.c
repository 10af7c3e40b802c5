/*
 * callers SCENE MILLISECONDS: spends that much CPU time at the end of a known chain of calls, with
 * no frame pointers. The system tests build it too.
 */
#ifndef __clang__
#pragma GCC optimize("omit-frame-pointer", "no-optimize-sibling-calls")
#ifdef __aarch64__
#pragma GCC target("branch-protection=standard")
#endif
#endif
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#if __has_attribute(noipa)
#define KEPT static __attribute__((noipa))
#else
#define KEPT static __attribute__((noinline))
#endif

KEPT void leaf(void)
{
	for (int turns = 2000; turns; turns--)
		__asm__ volatile(".rept 100\n nop\n .endr");
}

KEPT int compare(const void *a, const void *b)
{
	leaf();
	return a == b;
}

KEPT void library(void)
{
	int pair[2] = { 0 };

	qsort(pair, 2, sizeof(*pair), compare);
}

KEPT void handler(int number __attribute__((unused)))
{
	leaf();
}

KEPT void signalled(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
}

KEPT void aligned_frame(int size)
{
	_Alignas(128) char fixed[128];
	char varying[size];

	__asm__ volatile("" ::"r"(fixed), "r"(varying) : "memory");
	leaf();
}

KEPT void realigned(void)
{
	aligned_frame(100);
}

KEPT void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		leaf();
}

KEPT void deep(void)
{
	recurse(900);
}

KEPT void too_deep(void)
{
	recurse(5000);
}

KEPT void *in_thread(void *unused)
{
	for (int i = 0; i < 50; i++)
		leaf();
	return unused;
}

KEPT void threaded(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, in_thread, NULL))
		pthread_join(thread, NULL);
}

KEPT void vdso(void)
{
	struct timespec now;

	for (int i = 0; i < 100000; i++)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

KEPT void kernel(void)
{
	static char buffer[1 << 20];
	int zero = open("/dev/zero", O_RDONLY);

	if (read(zero, buffer, sizeof(buffer)) < 0)
		abort();
	close(zero);
}

/* Generated code that makes a frame and calls its argument. */
KEPT void jit(void)
{
#ifdef __aarch64__
	static const unsigned int code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					     0xd65f03c0 };
#else
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif
	static char *page;

	if (!page) {
		page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(page, code, sizeof(code));
		__builtin___clear_cache(page, page + sizeof(code));
	}
	/* A frame pointer here is what lets arm64 find its stack pointer again. */
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
	((void (*)(void (*)(void)))page)(leaf);
}

/* Assembly with neither a frame pointer nor unwind information. */
void bare(void (*function)(void));
#ifdef __aarch64__
__asm__(".text; .type bare, %function; bare: str x30, [sp, -32]!; blr x0; ldr x30, [sp], 32; ret;"
	".size bare, . - bare");
#else
__asm__(".text; .type bare, @function; bare: mov $24, %eax; sub %rax, %rsp; call *%rdi;"
	"mov $24, %eax; add %rax, %rsp; ret; .size bare, . - bare");
#endif

/* The frame pointer leads here, past bare(), so a plain walk would have main() call that. */
KEPT void undescribed(void)
{
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
	bare(leaf);
}

int main(int argc, char **argv)
{
#define SCENE(name)         \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = { SCENE(library),	SCENE(signalled),  SCENE(realigned), SCENE(deep),
		       SCENE(too_deep), SCENE(threaded),   SCENE(vdso),	     SCENE(kernel),
		       SCENE(jit),	SCENE(undescribed) };

	for (size_t i = 0; argc == 3 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(argv[1], scenes[i].name) != 0)
			continue;
		/* clock() already holds the time that exec() took to drop a large parent. */
		for (clock_t end = clock() + atol(argv[2]) * (CLOCKS_PER_SEC / 1000);
		     clock() < end;)
			scenes[i].play();
		return 0;
	}
	fputs("usage: callers SCENE MILLISECONDS\n", stderr);
	return 2;
}
