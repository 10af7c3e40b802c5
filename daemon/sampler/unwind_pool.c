#include "sampler/unwind_pool.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "common/log.h"
#include "ipc/messages.h"
#include "sampler.skel.h"
#include "tables/unwind_table.h"

int unwind_pool_size(struct sampler *bpf, bool stacks)
{
	uint32_t words = stacks ? UNWIND_POOL_WORDS : UNWIND_POOL_RESERVED;

	((struct settings *)&bpf->rodata->settings)->unwind_mask = words - 1;
	/* The verifier has to see that a rule at the very last word could be read. */
	return bpf_map__set_value_size(bpf->maps.unwind_pool,
				       words * sizeof(uint32_t) + sizeof(struct unwind_rule));
}

/* Maps only what it writes, and briefly, since a mapped page counts again in the process's RSS. */
static bool copy_in(int pool, const struct unwind_store_message *message, int memory)
{
	size_t start = message->table * sizeof(uint32_t), size = message->words * sizeof(uint32_t);
	size_t lead = start % sysconf(_SC_PAGESIZE);
	uint8_t *window =
		mmap(NULL, lead + size, PROT_READ | PROT_WRITE, MAP_SHARED, pool, start - lead);
	bool valid;

	if (window == MAP_FAILED) {
		log_line("cannot map BPF's unwind tables: %s", strerror(errno));
		return false;
	}
	/* What is checked is the copy, which the server cannot change. */
	valid = pread(memory, window + lead, size, 0) == (ssize_t)size &&
		unwind_table_valid((const uint32_t *)(window + lead), message->words);
	munmap(window, lead + size);
	return valid;
}

bool unwind_pool_store(struct sampler *bpf, const struct packet *request)
{
	const struct unwind_store_message *message = (const void *)request->data;

	/* Only a file in memory has seals, and reading one cannot stall. */
	if (request->size != sizeof(*message) || !bpf->rodata->settings.stacks ||
	    message->table < UNWIND_POOL_RESERVED || !message->words ||
	    (uint64_t)message->table + message->words > UNWIND_POOL_WORDS ||
	    fcntl(request->fds[0], F_GET_SEALS) < 0)
		return false;
	__atomic_add_fetch(&bpf->bss->control.unwind_stores, 1, __ATOMIC_SEQ_CST);
	return copy_in(bpf_map__fd(bpf->maps.unwind_pool), message, request->fds[0]);
}

bool unwind_pool_bind(struct sampler *bpf, const struct packet *request)
{
	const struct unwind_bind_message *message = (const void *)request->data;

	if (request->size != sizeof(*message) || message->table >= UNWIND_POOL_WORDS)
		return false;
	/* BPF_EXIST: a file that was forgotten meanwhile must be announced again first. */
	bpf_map_update_elem(bpf_map__fd(bpf->maps.files), &message->file,
			    &(struct file_state){ .table = message->table },
			    message->file == PLACE_VDSO ? BPF_ANY : BPF_EXIST);
	return true;
}
