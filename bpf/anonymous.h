/* Tells the opener about code with no file behind it, and which file it may be a copy of. */
#pragma once

#include "bpf/file.h"
#include "bpf/vma.h"

/* How far a linker's padding may put a segment's file offset from where its address suggests. */
#define SEGMENT_SLACK (64 << 10)

static __always_inline void anonymous_set_source(struct file *file, __u64 start, __u64 end)
{
	__u64 id = file_id((__u64)file);

	file_announce(id, (__u64)file, start, end);
	file_describe(id, (__u64)file, start, end);
}

/* The mapping at `address`, if the region could have replaced a part of its file; else 0. */
__noinline __u64 anonymous_neighbour(__u64 address, __u64 region_start, __u64 region_size)
{
	struct vm_area_struct *vma = (void *)vma_walk(address);
	struct file *file = vma ? vma_file(vma) : NULL;
	__s64 offset;

	if (!file)
		return 0;
	offset = (BPF_CORE_READ(vma, vm_pgoff) << settings.page_shift) + region_start -
		 BPF_CORE_READ(vma, vm_start);
	if (offset + SEGMENT_SLACK < 0 || offset + (__s64)region_size <= 0 ||
	    offset + (__s64)region_size > BPF_CORE_READ(file, f_inode, i_size) + SEGMENT_SLACK)
		return 0;
	return (__u64)vma;
}

static __always_inline void anonymous_try_neighbours(__u64 start, __u64 end)
{
	struct vm_area_struct *vma = (void *)anonymous_neighbour(start - 1, start, end - start);

	if (!vma)
		vma = (void *)anonymous_neighbour(end, start, end - start);
	if (vma)
		anonymous_set_source(BPF_CORE_READ(vma, vm_file), BPF_CORE_READ(vma, vm_start),
				     BPF_CORE_READ(vma, vm_end));
}

__noinline int anonymous_announce(__u64 address, __u64 start, __u64 end)
{
	struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
	struct scratch *scratch = scratch_get();
	struct code_record *record;
	__u64 id;

	if (!scratch)
		return 0;
	id = id_mix(id_mix(scratch->process, start), end);
	if (announce_find(id))
		return 0;
	record = &scratch->code;
	record->source.head.id = 0;
	if (address >= BPF_CORE_READ(mm, start_code) && address < BPF_CORE_READ(mm, end_code))
		anonymous_set_source(BPF_CORE_READ(mm, exe_file), 0, 0);
	else
		anonymous_try_neighbours(start, end);
	file_describe_thread();
	record->exec_id = scratch->exec_id;
	record->start = start;
	record->end = end;
	record->address = address & ~(CODE_SAMPLE_SIZE - 1UL);
	if (bpf_probe_read_user(record->code, sizeof(record->code), (void *)record->address))
		record->source.head.id = 0;
	record_begin(&record->head, RECORD_CODE, id, sizeof(*record));
	if (!bpf_ringbuf_output(&opener_ring, record, sizeof(*record), BPF_RB_FORCE_WAKEUP))
		announce_remember(id, record->head.epoch);
	return 0;
}
