#include "ipc/envelope.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "ipc/packet.h"

int envelope_seal(int file)
{
	int ends[2];
	int result = packet_socketpair(ends);

	if (result < 0)
		return result;
	result = packet_send(ends[0], &(struct packet_out){ .fds = &file, .fd_count = 1 }, 0);
	close(ends[0]);
	if (result < 0) {
		close(ends[1]);
		return result;
	}
	return ends[1];
}

int envelope_open(int envelope)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	int result = packet_receive(envelope, packet, MSG_PEEK | MSG_DONTWAIT);

	if (result < 0)
		return result;
	return packet->fds[0] >= 0 ? packet->fds[0] : -EBADMSG;
}

int envelope_of_vdso(void)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_FD int copy = memfd_create("vdso", MFD_CLOEXEC);
	ssize_t size;

	if (!image || copy < 0)
		return -ENOENT;
	size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	return write(copy, image, size) == size ? envelope_seal(copy) : -EIO;
}
