/* Adds up the open balances of randomly chosen accounts, and prints how long a look-up takes. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ACCOUNTS (1 << 17)

struct account {
	long id;
	char name[64];
	long balance;
	char address[96];
	int limit;
	char notes[64];
	char frozen;
};

int main(int argc, char **argv)
{
	struct account *accounts = aligned_alloc(64, ACCOUNTS * sizeof(*accounts));
	long look_ups = argc > 1 ? strtol(argv[1], NULL, 10) : 40000000;
	unsigned long dice = 1;
	long total = 0;
	clock_t start;

	if (!accounts)
		return 1;
	for (long i = 0; i < ACCOUNTS; i++)
		accounts[i] = (struct account){ .id = i, .balance = i % 977, .limit = 1000 };
	start = clock();
	for (long n = 0; n < look_ups; n++) {
		const struct account *account;

		dice = dice * 6364136223846793005UL + 1;
		account = &accounts[(dice >> 33) % ACCOUNTS];
		if (!account->frozen && account->balance < account->limit)
			total += account->balance;
	}
	printf("%.1f ns a look-up (total %ld)\n",
	       (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / look_ups, total);
	free(accounts);
	return 0;
}
