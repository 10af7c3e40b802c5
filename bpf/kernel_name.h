/*
 * The kernel names its own addresses, as it does in a backtrace. That is right for modules and
 * BPF programs however briefly they are loaded, and no copy of kallsyms is kept.
 */
#pragma once

#include "bpf/announce.h"

#define NAME_MAY_CHANGE 1
#define NAME_WORDS_HASHED 8

/* No tracepoint tells when a BPF program's address is given to another, or to nothing. */
static __always_inline bool kernel_name_may_change(const char *text)
{
	return text[0] == '0' || (text[0] == 'b' && text[1] == 'p' && text[2] == 'f');
}

/* The id of the record that names `address`. */
__noinline __u64 kernel_name_id(__u64 address)
{
	static const char format[] = "%pS";
	__u64 id = id_mix(settings.seed + module_changes, address);
	struct scratch *scratch = scratch_get();
	struct kernel_name_record *record;
	__u64 *words;
	__u32 *note;

	if (!scratch || !settings.kernel_text)
		return 0;
	note = announce_find(id);
	if (note && *note != NAME_MAY_CHANGE)
		return id;

	record = &scratch->kernel_name;
	words = (__u64 *)record->text;
	for (int i = 0; i < NAME_WORDS_HASHED; i++)
		words[i] = 0;
	if (bpf_snprintf(record->text, sizeof(record->text), format, &address, sizeof(address)) < 0)
		return 0;
	if (kernel_name_may_change(record->text)) {
		if (!note)
			announce_remember(id, NAME_MAY_CHANGE);
		for (int i = 0; i < NAME_WORDS_HASHED; i++)
			id = id_mix(id, words[i]);
		if (announce_find(id))
			return id;
	}
	record->offset = address - settings.kernel_text;
	announce(&record->head, RECORD_KERNEL_NAME, id, sizeof(*record));
	return id;
}

static __always_inline struct place kernel_place(__u64 address)
{
	return (struct place){ PLACE_KERNEL, kernel_name_id(address) };
}
