/* Two threads count their own packets. With -DAPART, each counter has a cache line to itself. */
#define _GNU_SOURCE 1
#include <pthread.h>
#include <stdatomic.h>

#define PACKETS 200000000

#ifdef APART
#define OWN_LINE _Alignas(64)
#else
#define OWN_LINE
#endif

struct stats {
	OWN_LINE atomic_long rx;
	OWN_LINE atomic_long tx;
} stats;

static void *receive(void *unused)
{
	pthread_setname_np(pthread_self(), "rx");
	for (long i = 0; i < PACKETS; i++)
		stats.rx++;
	return unused;
}

static void *transmit(void *unused)
{
	pthread_setname_np(pthread_self(), "tx");
	for (long i = 0; i < PACKETS; i++)
		stats.tx++;
	return unused;
}

int main(void)
{
	pthread_t rx, tx;

	if (pthread_create(&rx, NULL, receive, NULL) || pthread_create(&tx, NULL, transmit, NULL))
		return 1;
	return pthread_join(rx, NULL) || pthread_join(tx, NULL);
}
