#include "inspect/jit/jit_formats.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "inspect/symbols/demangle.h"

static void add_change(struct jit_output *output, struct jit_change change)
{
	g_autofree char *demangled = change.name ? demangle(change.name) : NULL;

	if (demangled)
		change.name = demangled;
	if (change.address + change.size > change.address)
		jit_reply_add(output->reply, &change);
}

static bool read_hex(char **text, uint64_t *value)
{
	char *end;

	if (!g_ascii_isxdigit(**text))
		return false;
	*value = g_ascii_strtoull(*text, &end, 16);
	*text = end + strspn(end, " \t");
	return *text > end;
}

/* START SIZE NAME. Any other line is passed over. */
int64_t perf_map_read_line(struct wire bytes, struct jit_output *output)
{
	const uint8_t *end = memchr(bytes.at, '\n', bytes.left);
	struct jit_change change = { JIT_LOAD, .earliest = output->earliest,
				     .latest = output->latest };
	g_autofree char *line = NULL;
	char *at;

	if (!end)
		return 0;
	line = g_strndup((const char *)bytes.at, end - bytes.at);
	at = g_strstrip(line);
	if (read_hex(&at, &change.address) && read_hex(&at, &change.size)) {
		change.name = at;
		add_change(output, change);
	}
	return end - bytes.at + 1;
}

int64_t jitdump_read_header(struct wire bytes, bool *timed)
{
	struct jitdump_header header;

	if (!wire_copy(&bytes, &header, sizeof(header)))
		return 0;
	if (header.magic != JITDUMP_MAGIC || header.size < sizeof(header))
		return -EINVAL;
	*timed = !(header.flags & JITDUMP_ARCH_TIMESTAMP);
	return header.size;
}

static void take_time(const struct jit_clock *clock, uint64_t time, struct jit_change *change)
{
	/* Some JITs leave the time out, or take it from the wall clock. */
	if (clock->unknown || !time || time > (uint64_t)(clock_monotonic() + clock->lead))
		return;
	/* The time may be from before the daemon's clock started. */
	change->earliest = change->latest = MAX((int64_t)time - clock->lead, 0);
}

int64_t jitdump_read_record(struct wire bytes, bool timed, struct jit_output *output)
{
	struct jit_change change = { .earliest = output->earliest, .latest = output->latest };
	g_autofree char *name = NULL;
	struct jitdump_record record;
	struct jitdump_load load;
	struct jitdump_move move;

	if (!wire_copy(&bytes, &record, sizeof(record)))
		return 0;
	if (record.size < sizeof(record))
		return -EINVAL;
	bytes.left = MIN(bytes.left, record.size - sizeof(record));
	if (bytes.left < MIN(record.size - sizeof(record), sizeof(load) + JIT_MAX_NAME))
		return 0;
	if (timed)
		take_time(&output->clock, record.time, &change);
	if (record.kind == JITDUMP_LOAD && wire_copy(&bytes, &load, sizeof(load))) {
		change.kind = JIT_LOAD;
		change.address = load.address;
		change.size = load.size;
		change.name = name =
			g_strndup((const char *)bytes.at, MIN(bytes.left, JIT_MAX_NAME));
		add_change(output, change);
	} else if (record.kind == JITDUMP_MOVE && wire_copy(&bytes, &move, sizeof(move))) {
		change.kind = JIT_MOVE;
		change.old_address = move.old_address;
		change.address = move.address;
		change.size = move.size;
		add_change(output, change);
	}
	return record.size;
}
