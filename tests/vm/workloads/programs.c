/* `programs`: each loaded BPF program's name, and how many instructions the verifier walked. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int bpf(int command, union bpf_attr *attributes)
{
	return syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}

int main(void)
{
	static union bpf_attr next, by_id, by_fd;

	while (!bpf(BPF_PROG_GET_NEXT_ID, &next)) {
		struct bpf_prog_info info = { 0 };

		by_id.prog_id = next.start_id = next.next_id;
		by_fd.info.bpf_fd = bpf(BPF_PROG_GET_FD_BY_ID, &by_id);
		by_fd.info.info_len = sizeof(info);
		by_fd.info.info = (uintptr_t)&info;
		if (!bpf(BPF_OBJ_GET_INFO_BY_FD, &by_fd))
			printf("%s %u\n", info.name, info.verified_insns);
		next.next_id = 0;
	}
	return 0;
}
