/* A server with many small handlers. -DAUDIT puts a function that never runs behind each. */
#include <stdio.h>
#include <stdlib.h>

/* clang-format off */
#define TEN(make, n) make(n##0) make(n##1) make(n##2) make(n##3) make(n##4) \
		     make(n##5) make(n##6) make(n##7) make(n##8) make(n##9)
#define HUNDRED(make, n) TEN(make, n##0) TEN(make, n##1) TEN(make, n##2) TEN(make, n##3) \
			 TEN(make, n##4) TEN(make, n##5) TEN(make, n##6) TEN(make, n##7) \
			 TEN(make, n##8) TEN(make, n##9)
#define ALL(make) HUNDRED(make, 1) HUNDRED(make, 2) HUNDRED(make, 3) HUNDRED(make, 4) \
		  HUNDRED(make, 5) HUNDRED(make, 6) HUNDRED(make, 7)
/* clang-format on */

#ifdef AUDIT
#define AUDITOR(n)                                                    \
	void audit_##n(unsigned long state)                           \
	{                                                             \
		fprintf(stderr, "request %d: state %lu\n", n, state); \
		fprintf(stderr, "checksum %lu\n", state % (n));       \
	}
#else
#define AUDITOR(n)
#endif

#define HANDLER(n)                                           \
	static unsigned long handle_##n(unsigned long state) \
	{                                                    \
		return (state ^ state >> 7) * 1000##n + (n); \
	}                                                    \
	AUDITOR(n)
#define ENTRY(n) handle_##n,

ALL(HANDLER)

static unsigned long (*const handlers[])(unsigned long) = { ALL(ENTRY) };

int main(int argc, char **argv)
{
	unsigned long state = 1;

	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1; rounds > 0; rounds--)
		for (size_t i = 0; i < sizeof(handlers) / sizeof(*handlers); i++)
			state = handlers[i](state);
	return state == 0;
}
