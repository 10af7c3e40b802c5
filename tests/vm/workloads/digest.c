/* digest ALGORITHM COUNT: has the kernel hash that many blocks of 256 KiB. */
#include <linux/if_alg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char block[256 << 10];
	struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
	int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0), hash = -1;

	if (argc != 3)
		return 2;
	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", argv[1]);
	if (bind(algorithm, (struct sockaddr *)&address, sizeof(address)) == 0)
		hash = accept(algorithm, NULL, NULL);
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
		if (write(hash, block, sizeof(block)) < 0) {
			perror(argv[1]);
			return 1;
		}
	}
	return 0;
}
