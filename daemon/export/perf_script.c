/*
 * A recording as `perf script --header` prints one, which FlameScope and others read. For Firefox
 * Profiler it also has pids, and respells the frames that its importer would drop.
 */
#include <inttypes.h>
#include <sys/utsname.h>

#include "common/clock.h"
#include "common/containers.h"
#include "export/export.h"
#include "export/frames.h"

DEFINE_POINTER_ORDER(compare_times, struct sample, time, RISING)

static void put_heading(GString *out, struct frame_names *names, const struct profile *profile)
{
	g_autoptr(GDateTime) start = g_date_time_new_from_unix_local(profile->from / NS_PER_S);
	g_autofree char *captured = g_date_time_format(start, "%a %b %e %H:%M:%S %Y");
	g_autofree char *description = export_describe_event(&profile->event);
	struct utsname system;

	uname(&system);
	g_string_append_printf(out, "# ========\n# captured on    : %s\n# header version : 1\n",
			       captured);
	g_string_append_printf(out, "# hostname : %s\n", frame_names_text(names, system.nodename));
	g_string_append_printf(out, "# arch : %s\n", system.machine);
	g_string_append_printf(out, "# cmdline : cachectl record --name %s\n",
			       profile->selection.recording->recording.name);
	g_string_append_printf(out, "# event : name = %s, sample_freq = %u\n",
			       frame_names_text(names, profile->event.name),
			       profile->selection.recording->recording.rate);
	g_string_append_printf(out, "# meaning : %s\n# ========\n#\n",
			       frame_names_text(names, description));
}

/* There may be millions of frames, and printf() would take most of the time. */
static void put_hex(GString *out, uint64_t number, size_t width)
{
	char digits[16];
	size_t count = 0;

	do {
		digits[sizeof(digits) - ++count] = "0123456789abcdef"[number % 16];
	} while (number /= 16);
	while (count < width)
		digits[sizeof(digits) - ++count] = ' ';
	g_string_append_len(out, digits + sizeof(digits) - count, count);
}

/* Firefox drops a frame whose name starts with "(", as "(anonymous namespace)::walk" does. */
static void respell_name(char *name)
{
	char *close = *name == '(' ? strchr(name, ')') : NULL;

	if (*name == '(')
		*name = '{';
	if (close)
		*close = '}';
}

static void put_frame(GString *out, struct frame_names *names, const struct frame *frame,
		      bool is_inlined, bool for_firefox)
{
	const struct symbol *symbol = frame->symbol;
	bool placed = frame_file_offset(frame) != NO_OFFSET;
	size_t start;

	g_string_append_c(out, '\t');
	put_hex(out, placed ? frame->offset : 0, 16);
	g_string_append_c(out, ' ');
	start = out->len;
	g_string_append(out, symbol->name ? frame_names_symbol(names, symbol) : "[unknown]");
	if (for_firefox)
		respell_name(out->str + start);
	if (symbol->name && placed)
		put_hex(g_string_append(out, "+0x"), frame->offset - symbol->offset, 1);
	g_string_append(out, " (");
	start = out->len;
	/* Readers know the kernel's frames by perf's name for it, and likewise inlined ones. */
	g_string_append(out, is_inlined ? "inlined"
			     : symbol_is_kernel(symbol)
				     ? "[kernel.kallsyms]"
				     : frame_names_lasting(names, symbol->object->path));
	/* It also drops one whose path has a space. */
	if (for_firefox)
		g_strdelimit(out->str + start, " ", '_');
	g_string_append(out, ")\n");
}

static void put_sample(GString *out, struct frame_names *names, const struct profile *profile,
		       struct frame_lines *inlining, const struct sample *entry, bool for_firefox)
{
	const struct sample *sample = frame_lines_inline(inlining, entry);
	const char *comm = frame_names_lasting(names, *entry->thread.text ? entry->thread.text
									  : entry->process->comm);

	/* A reader takes a line that starts with # for a comment, and with a space for a frame. */
	if (!g_ascii_isgraph(*comm) && !(*comm & 0x80))
		g_string_append_c(out, '_');
	else if (*comm == '#')
		g_string_append_c(out, '\\');
	if (for_firefox)
		g_string_append_printf(out, "%s %5u/%-5u", comm,
				       selection_pid_of(&profile->selection, entry->process),
				       sample->tid);
	else
		g_string_append_printf(out, "%s %5u", comm, sample->tid);
	g_string_append_printf(out, " [%03u] %" PRId64 ".%06" PRId64 ": %10" PRId64 " %s: \n",
			       sample->cpu, sample->time / NS_PER_S, sample->time % NS_PER_S / 1000,
			       sample->value, frame_names_text(names, profile->event.name));
	for (uint32_t i = 0; i < frames_count(sample); i++)
		put_frame(out, names, frames_at(sample, i),
			  inlining &&
				  frame_lines_is_inlined(inlining, frames_at(sample, i)->symbol),
			  for_firefox);
	if (frames_gap(sample))
		g_string_append_printf(out, "\t%16x %s ([unknown])\n", 0, frames_gap(sample));
	g_string_append_c(out, '\n');
}

static int write_script(struct query *query, const struct selection *asked, struct spool *file,
			bool for_firefox)
{
	struct selection selection = *asked;
	AUTO(frame_names) *names = frame_names_create();
	AUTO(profile) *profile = NULL;
	int result;

	if (!selection.recording && selection_use_recording(query, &selection, "last") < 0)
		return error_set(&query->error, ENOENT,
				 "%s needs each sample's time, which only a recording has: run "
				 "`cachectl record` first",
				 for_firefox ? "firefox" : "perf-script");
	result = export_load(query, &selection,
			     DETAIL_PROCESS | DETAIL_THREAD | DETAIL_OFFSET | DETAIL_STACK |
				     DETAIL_MOMENT | (for_firefox ? DETAIL_PID : 0),
			     &profile);
	if (result != 0)
		return result;
	g_ptr_array_sort(profile->entries, compare_times);
	put_heading(file->text, names, profile);
	ARRAY_FOR_EACH(const struct sample, sample, i, profile->entries) {
		put_sample(file->text, names, profile, frame_lines_for_inlining(query, profile),
			   sample, for_firefox);
		if (!spool_settle(file, i + 1, profile->entries->len))
			break;
	}
	return query_check(query);
}

int export_perf_script(struct query *query, const struct selection *selection, struct spool *file)
{
	return write_script(query, selection, file, false);
}

int export_firefox(struct query *query, const struct selection *selection, struct spool *file)
{
	return write_script(query, selection, file, true);
}
