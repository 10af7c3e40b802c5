#include "store/cells.h"

GArray *cells_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct cell));
}

static int compare_to_level(const struct cell *a, const struct cell *b, enum cell_level level)
{
	const int64_t left[] = {
		a->event, a->process, a->symbol, a->offset, a->stack, a->diagnosis
	};
	const int64_t right[] = {
		b->event, b->process, b->symbol, b->offset, b->stack, b->diagnosis
	};

	for (unsigned int i = 0; i < level; i++)
		if (left[i] != right[i])
			return left[i] < right[i] ? -1 : 1;
	return 0;
}

static int compare(const void *a, const void *b)
{
	return compare_to_level(a, b, CELL_BY_DIAGNOSIS);
}

guint cells_run(const GArray *cells, guint first, enum cell_level level, struct cell *sum)
{
	struct cell total = *CELL(cells, first);
	guint end = first + 1;

	for (; end < cells->len && compare_to_level(&total, CELL(cells, end), level) == 0; end++) {
		/* Unsigned, since a damaged blob may hold any number. */
		total.samples += (uint64_t)CELL(cells, end)->samples;
		total.value += (uint64_t)CELL(cells, end)->value;
	}
	if (sum)
		*sum = total;
	return end;
}

const struct cell *cells_find(const GArray *cells, const struct cell *like)
{
	return cells->len ? bsearch(like, cells->data, cells->len, sizeof(*like), compare) : NULL;
}

void cells_merge(GArray *cells)
{
	guint kept = 0;

	g_array_sort(cells, compare);
	for (guint at = 0; at < cells->len;) {
		struct cell sum;

		at = cells_run(cells, at, CELL_BY_DIAGNOSIS, &sum);
		if (sum.samples || sum.value)
			*CELL(cells, kept++) = sum;
	}
	g_array_set_size(cells, kept);
}

/* Each member is written as its difference from a guess that is usually right. */
static uint64_t guess_value(const struct cell *last, int64_t samples)
{
	return last->samples > 0 ? (uint64_t)(last->value / last->samples) * samples : 0;
}

void cells_encode(const struct cell *cells, size_t count, GByteArray *blob, GByteArray *diagnoses)
{
	struct cell last = { 0 };
	bool diagnosed = false;

	for (size_t i = 0; i < count; last = cells[i++]) {
		wire_put_signed(blob, (uint64_t)cells[i].symbol - last.symbol);
		wire_put_signed(blob, (uint64_t)cells[i].offset - last.offset);
		wire_put_signed(blob, cells[i].stack);
		wire_put_signed(blob, cells[i].samples);
		wire_put_signed(blob, cells[i].value - guess_value(&last, cells[i].samples));
		diagnosed |= cells[i].diagnosis != 0;
	}
	for (size_t i = 0; diagnosed && i < count; i++)
		wire_put_varint(diagnoses, cells[i].diagnosis);
}

bool cells_decode(struct wire blob, struct wire diagnoses, int64_t event, int64_t process,
		  GArray *cells)
{
	struct cell last = { .event = event, .process = process };
	bool diagnosed = diagnoses.left;

	while (wire_more(&blob)) {
		struct cell cell = last;

		cell.symbol = (uint64_t)last.symbol + wire_signed(&blob);
		cell.offset = (uint64_t)last.offset + wire_signed(&blob);
		cell.stack = wire_signed(&blob);
		cell.samples = wire_signed(&blob);
		cell.value = guess_value(&last, cell.samples) + wire_signed(&blob);
		cell.diagnosis = diagnosed ? wire_up_to(&diagnoses, INT64_MAX) : 0;
		g_array_append_val(cells, cell);
		last = cell;
	}
	return !blob.failed && !diagnoses.failed && !diagnoses.left;
}
