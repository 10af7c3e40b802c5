/* Ids for mapped files, and the record that asks the opener to open one while it is mapped. */
#pragma once

#include "bpf/process.h"

#define NANOSECONDS(seconds, fraction) ((seconds)*1000000000LL + (fraction))
/* The kernel keeps a flag above a change time's nanoseconds. */
#define NANOSECOND_BITS 0x3fffffff

#define INODE_TIME(inode, name)                                                                  \
	(bpf_core_field_exists((inode)->i_##name##_sec)                                          \
		 ? NANOSECONDS(BPF_CORE_READ(inode, i_##name##_sec),                             \
			       BPF_CORE_READ(inode, i_##name##_nsec) & NANOSECOND_BITS)          \
	 : bpf_core_field_exists(((struct inode___6_6 *)(inode))->__i_##name)                    \
		 ? NANOSECONDS(BPF_CORE_READ((struct inode___6_6 *)(inode), __i_##name.tv_sec),  \
			       BPF_CORE_READ((struct inode___6_6 *)(inode), __i_##name.tv_nsec)) \
		 : NANOSECONDS(BPF_CORE_READ((struct inode___6_1 *)(inode), i_##name.tv_sec),    \
			       BPF_CORE_READ((struct inode___6_1 *)(inode), i_##name.tv_nsec)))

/* Includes size and change time: inode numbers are reused, and files are rewritten in place. */
static __always_inline __u64 file_content_id(struct inode *inode)
{
	__u64 device = BPF_CORE_READ(inode, i_sb, s_dev);
	__u64 id = id_mix(settings.seed, device << 32 | BPF_CORE_READ(inode, i_generation));

	id = id_mix(id, BPF_CORE_READ(inode, i_ino));
	id = id_mix(id, BPF_CORE_READ(inode, i_size));
	return id_mix(id, INODE_TIME(inode, ctime));
}

/* A link or a bind mount gives the same content another path, and so another id. */
__noinline __u64 file_id(__u64 kernel_file)
{
	struct file *file = (void *)kernel_file;
	struct mount *mount = mount_of(BPF_CORE_READ(file, f_path.mnt));
	__u64 name = BPF_CORE_READ(file, f_path.dentry, d_name.hash);

	return id_mix(file_content_id(BPF_CORE_READ(file, f_inode)),
		      name << 32 | BPF_CORE_READ(mount, mnt_mountpoint, d_name.hash)) |
	       PLACE_FIRST_FILE;
}

__noinline int file_describe_thread(void)
{
	struct scratch *scratch = scratch_get();

	if (scratch)
		describe_thread(&scratch->code.source.by);
	return 0;
}

__noinline int file_describe_inode(__u64 kernel_file, __u64 start, __u64 end)
{
	struct inode *inode = BPF_CORE_READ((struct file *)kernel_file, f_inode);
	struct scratch *scratch = scratch_get();
	struct file_record *record;

	if (!scratch)
		return 0;
	record = &scratch->code.source;
	record->content = file_content_id(inode);
	record->start = start;
	record->end = end;
	record->inode = BPF_CORE_READ(inode, i_ino);
	record->size = BPF_CORE_READ(inode, i_size);
	record->modified = INODE_TIME(inode, mtime);
	record->changed = INODE_TIME(inode, ctime);
	record->owner = BPF_CORE_READ(inode, i_uid.val);
	return 0;
}

__noinline __u32 file_describe_path(__u64 id, __u64 kernel_file)
{
	struct scratch *scratch = scratch_get();
	struct file_record *record;
	__u32 size;

	if (!scratch)
		return 0;
	record = &scratch->code.source;
	size = offsetof(struct file_record, path) +
	       path_of_file(scratch, (struct file *)kernel_file, record->path);
	record_begin(&record->head, RECORD_FILE, id, size);
	return size;
}

/*
 * Fills the scratch area's `code.source` and returns its size. It is in parts because this is the
 * deepest chain of calls, whose frames share 512 bytes, and 6.1 rounds each up to 32.
 */
static __always_inline __u32 file_describe(__u64 id, __u64 kernel_file, __u64 start, __u64 end)
{
	file_describe_thread();
	file_describe_inode(kernel_file, start, end);
	return file_describe_path(id, kernel_file);
}

/* A file stays announced until the server asks for it to be forgotten. */
__noinline int file_announce(__u64 id, __u64 kernel_file, __u64 start, __u64 end)
{
	struct scratch *scratch = scratch_get();
	struct file_state state = { 0 };
	__u64 size;

	if (!scratch || bpf_map_update_elem(&files, &id, &state, BPF_NOEXIST))
		return 0;
	size = file_describe(id, kernel_file, start, end);
	barrier_var(size);
	if (size > sizeof(struct file_record) ||
	    bpf_ringbuf_output(&opener_ring, &scratch->code.source, size, BPF_RB_FORCE_WAKEUP))
		bpf_map_delete_elem(&files, &id);
	return 0;
}
