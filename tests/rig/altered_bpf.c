/*
 * For LD_PRELOAD: alters BPF programs on their way to the real verifier.
 *
 * BPF_BREAK lists functions whose calls go to a helper that does not exist. With BPF_LEAF_IN_R15,
 * the sampled address is taken from that register, as though PEBS had given an earlier one.
 */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NO_SUCH_HELPER 9999
#define OFFSET_OF_IP 128
#define OFFSET_OF_R15 0

static char *strings; /* of the BTF that was last loaded */
static size_t strings_size;

static void keep_strings(const union bpf_attr *attr)
{
	const struct btf_header *header = (void *)attr->btf;

	if (header->str_len < strings_size) /* libbpf's probes of the kernel are tiny */
		return;
	strings_size = header->str_len;
	strings = realloc(strings, strings_size);
	memcpy(strings, (char *)header + header->hdr_len + header->str_off, strings_size);
}

/* The text of the source line that an instruction came from. */
static const char *line_of(const union bpf_attr *attr, unsigned int instruction)
{
	const struct bpf_line_info *lines = (void *)attr->line_info;
	unsigned int at = 0;

	while (at + 1 < attr->line_info_cnt && lines[at + 1].insn_off <= instruction)
		at++;
	return strings + lines[at].line_off;
}

/* A function's first instruction comes from the line that declares it. */
static int is_to_be_broken(const char *declaration)
{
	char names[256];

	snprintf(names, sizeof(names), "%s", getenv("BPF_BREAK") ?: "");
	for (char *name = strtok(names, " "); name; name = strtok(NULL, " "))
		if (strstr(declaration, name))
			return 1;
	return 0;
}

static void alter(const union bpf_attr *attr)
{
	const struct bpf_func_info *functions = (void *)attr->func_info;
	struct bpf_insn *code = (void *)attr->insns;
	int breaking = 0;

	for (unsigned int i = 0, next = 0; i < attr->insn_cnt; i++) {
		if (next < attr->func_info_cnt && functions[next].insn_off == i) {
			breaking = is_to_be_broken(line_of(attr, i));
			next++;
		}
		if (breaking && code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg)
			code[i].imm = NO_SUCH_HELPER;
		if (getenv("BPF_LEAF_IN_R15") && code[i].code == (BPF_LDX | BPF_MEM | BPF_DW) &&
		    code[i].off == OFFSET_OF_IP && strstr(line_of(attr, i), "regs.ip"))
			code[i].off = OFFSET_OF_R15;
	}
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	const union bpf_attr *attr;
	long words[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	attr = (void *)words[1];
	if (number == SYS_bpf && words[0] == BPF_BTF_LOAD)
		keep_strings(attr);
	if (number == SYS_bpf && words[0] == BPF_PROG_LOAD && attr->line_info_cnt)
		alter(attr);
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
