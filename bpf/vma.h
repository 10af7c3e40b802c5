/*
 * Finds the mapping that holds an address by reading the process's maple tree, with no lock.
 * bpf_find_vma() works only once a sample, and fails while mmap() holds the lock. Probe reads
 * cannot fault, and a mapping is accepted only if it holds the address and belongs to this process,
 * so a concurrent change can make the search fail but not give a wrong answer.
 */
#pragma once

#include "bpf/state.h"

#define MAPLE_MAX_HEIGHT 10
#define MAPLE_NODE_MASK 0xffUL
#define MAPLE_TYPE(node) ((node) >> 3 & 0xf)
#define VMA_ATTEMPTS 3
#define VMA_NEVER_CHANGED 0xffffffff

/* What a tagged node pointer's slot for `address` holds; 0 for a kind of node not known here. */
__noinline __u64 vma_descend(__u64 node, __u64 address)
{
	struct scratch *scratch = scratch_get();
	__u64 base = node & ~MAPLE_NODE_MASK;
	__u64 first_pivot, first_slot, child = 0;
	__u32 count, slot;

	if (MAPLE_TYPE(node) == bpf_core_enum_value(enum maple_type, maple_arange_64)) {
		first_pivot = bpf_core_field_offset(struct maple_arange_64, pivot);
		first_slot = bpf_core_field_offset(struct maple_arange_64, slot);
	} else if (MAPLE_TYPE(node) == bpf_core_enum_value(enum maple_type, maple_range_64) ||
		   MAPLE_TYPE(node) == bpf_core_enum_value(enum maple_type, maple_leaf_64)) {
		first_pivot = bpf_core_field_offset(struct maple_range_64, pivot);
		first_slot = bpf_core_field_offset(struct maple_range_64, slot);
	} else {
		return 0;
	}
	count = (first_slot - first_pivot) / sizeof(__u64);
	if (!scratch || bpf_probe_read_kernel(scratch->pivots, MAPLE_MAX_PIVOTS * sizeof(__u64),
					      (void *)(base + first_pivot)))
		return 0;
	for (slot = 0; slot < MAPLE_MAX_PIVOTS; slot++)
		if (slot >= count || scratch->pivots[slot] >= address)
			break;
	bpf_probe_read_kernel(&child, sizeof(child), (void *)(base + first_slot + slot * 8UL));
	return child;
}

/* The `struct vm_area_struct` that holds `address` in the current process, or 0. */
__noinline __u64 vma_walk(__u64 address)
{
	struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
	__u64 entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
	struct vm_area_struct *vma;

	for (int height = 0; height < MAPLE_MAX_HEIGHT && entry; height++) {
		bool leaf =
			MAPLE_TYPE(entry) == bpf_core_enum_value(enum maple_type, maple_leaf_64);

		entry = vma_descend(entry, address);
		if (leaf)
			break;
	}
	vma = (void *)entry;
	if (!vma || BPF_CORE_READ(vma, vm_mm) != mm || address < BPF_CORE_READ(vma, vm_start) ||
	    address >= BPF_CORE_READ(vma, vm_end))
		return 0;
	return entry;
}

static __always_inline struct vm_area_struct *vma_find(__u64 address)
{
	__u64 vma = 0;

	for (int attempt = 0; attempt < VMA_ATTEMPTS && !vma; attempt++)
		vma = vma_walk(address);
	return (void *)vma;
}

/*
 * The process's count of changes to its mappings, as it was at the last change to this one. To
 * unmap it is a change too. Before Linux 6.4, and for one that is new, it is VMA_NEVER_CHANGED.
 */
static __always_inline __u32 vma_last_change(struct vm_area_struct *vma)
{
	return bpf_core_field_exists(vma->vm_lock_seq) ? BPF_CORE_READ(vma, vm_lock_seq)
						       : VMA_NEVER_CHANGED;
}

/* A mapping's file; NULL if it is really anonymous, like a JIT's memfd or huge pages. */
static __always_inline struct file *vma_file(struct vm_area_struct *vma)
{
	struct file *file = BPF_CORE_READ(vma, vm_file);
	struct inode *inode;

	if (!file)
		return NULL;
	inode = BPF_CORE_READ(file, f_inode);
	if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG)
		return NULL;
	if (!BPF_CORE_READ(inode, i_nlink) &&
	    (BPF_CORE_READ(vma, vm_flags) & VM_MAYSHARE ||
	     BPF_CORE_READ(inode, i_sb, s_magic) == HUGETLBFS_MAGIC))
		return NULL;
	return file;
}
