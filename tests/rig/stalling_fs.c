/*
 * stalling_fs FILE FOLDER OPERATION: mounts a filesystem in which every number is FILE, prints a
 * line, and serves. Only its own mount namespace gets answers to OPERATION, open or read.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static ino_t mount_namespace_of(uint32_t pid)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/ns/mnt", pid);
	return stat(path, &status) ? 0 : status.st_ino;
}

static void answer(int device, const struct fuse_in_header *request, int error, const void *data,
		   size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, -error, request->unique };

	if (writev(device, (struct iovec[]){ { &header, sizeof(header) }, { (void *)data, size } },
		   2) < 0)
		perror("answer");
}

static void serve(int device, int file, const struct fuse_in_header *request)
{
	static char data[1 << 20];
	const struct fuse_read_in *wanted = (const void *)(request + 1);
	uint64_t node = request->opcode == FUSE_LOOKUP
				? FUSE_ROOT_ID + strtoul((const char *)(request + 1), NULL, 10)
				: request->nodeid;
	struct fuse_attr attr = { node, lseek(file, 0, SEEK_END), .mode = S_IFREG | 0755,
				  .nlink = 1 };
	struct fuse_init_out init = { FUSE_KERNEL_VERSION, .minor = FUSE_KERNEL_MINOR_VERSION };
	struct fuse_entry_out entry = { node, .entry_valid = 99, .attr_valid = 99, .attr = attr };
	struct fuse_open_out opened = { .open_flags = FOPEN_KEEP_CACHE };

	if (node == FUSE_ROOT_ID)
		attr.mode = S_IFDIR | 0755;
	if (request->opcode == FUSE_INIT)
		answer(device, request, 0, &init, sizeof(init));
	else if (request->opcode == FUSE_LOOKUP)
		answer(device, request, 0, &entry, sizeof(entry));
	else if (request->opcode == FUSE_GETATTR)
		answer(device, request, 0, &(struct fuse_attr_out){ 99, .attr = attr },
		       sizeof(struct fuse_attr_out));
	else if (request->opcode == FUSE_OPEN)
		answer(device, request, 0, &opened, sizeof(opened));
	else if (request->opcode == FUSE_READ)
		answer(device, request, 0, data,
		       pread(file, data, wanted->size, (off_t)wanted->offset));
	else if (request->opcode != FUSE_FORGET && request->opcode != FUSE_INTERRUPT)
		answer(device, request, ENOSYS, NULL, 0);
}

int main(int argc, char **argv)
{
	static uint64_t buffer[1 << 17];
	const struct fuse_in_header *request = (const void *)buffer;
	int device = open("/dev/fuse", O_RDWR);
	uint32_t stalled;
	char options[128];
	int file;

	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
		 device);
	if (argc != 4 || mount("stalling", argv[2], "fuse", 0, options))
		return 1;
	file = open(argv[1], O_RDONLY);
	stalled = !strcmp(argv[3], "open") ? FUSE_OPEN : FUSE_READ;
	dprintf(STDOUT_FILENO, "mounted\n");
	while (read(device, buffer, sizeof(buffer)) > 0) {
		if (request->opcode != stalled ||
		    mount_namespace_of(request->pid) == mount_namespace_of(getpid()))
			serve(device, file, request);
		else
			dprintf(STDOUT_FILENO, "stalled\n");
	}
	return 0;
}
