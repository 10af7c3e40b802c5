/* How long reports take on a full store, and how that grows with its contents. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "tests/unit/history_rig.h"

#define HOUR (3600 * NS_PER_S)
#define DAY (24 * HOUR)
#define ROUNDS 9
#define DEFAULT_MAX_DISK (256 << 20)
#define HOST_QUERY "{\"since\":\"30d\",\"by\":\"symbol\"}"
#define PROCESS_QUERY "{\"since\":\"30d\",\"by\":\"symbol\",\"pid\":7}"

struct timing {
	double least, median, most; /* ms */
};

static int ascending(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static struct timing time_query(struct rig *rig, const char *params)
{
	double ms[ROUNDS];

	for (int i = 0; i < ROUNDS; i++) {
		int64_t began = clock_monotonic();
		g_autoptr(json_object) report = rig_ask(rig, query_report, params, NULL);

		ms[i] = (double)(clock_monotonic() - began) / NS_PER_MS;
		if (!json_length(json_get(report, "rows")))
			g_error("%s gave no rows", params);
	}
	qsort(ms, ROUNDS, sizeof(ms[0]), ascending);
	return (struct timing){ ms[0], ms[ROUNDS / 2], ms[ROUNDS - 1] };
}

/* Old buckets are written as wide as their tier, since that is all that would be left of them. */
static void fill(struct rig *rig, unsigned int days, const struct rig_load *load)
{
	rig_init(rig, DEFAULT_MAX_DISK);
	rig_run(rig, days - 9, DAY, load);
	rig_run(rig, 7 * 24, HOUR, load);
	rig_run(rig, 45 * 12 + 6, HOUR / 12, load);
	rig_run(rig, 2 * 360 + 170, 10 * NS_PER_S, load);
}

static void show(const char *name, struct timing timing)
{
	printf("  %-58s%.1f ms (%.1f to %.1f)\n", name, timing.median, timing.least, timing.most);
}

static void full_store(void)
{
	struct rig rig;

	fill(&rig, 400, &(struct rig_load){ 2000, 100, 5000, 10 });
	printf("Top 20 over 30 days, in a store of 400 days and %.0f MB\n",
	       (double)store_bytes_on_disk() / (1 << 20));
	show("the host, by symbol", time_query(&rig, HOST_QUERY));
	show("the host, by process", time_query(&rig, "{\"since\":\"30d\",\"by\":\"process\"}"));
	show("one process, by symbol", time_query(&rig, PROCESS_QUERY));
	rig_clear(&rig);
}

static void growth(void)
{
	static const struct {
		const char *name;
		unsigned int days;
		struct rig_load load;
	} cases[] = {
		{ "40 days, 10 processes, 200 symbols", 40, { 300, 10, 200, 1 } },
		{ "ten times the processes", 40, { 300, 100, 200, 10 } },
		{ "ten times the symbols", 40, { 300, 10, 2000, 1 } },
		{ "ten times the history", 400, { 300, 10, 200, 1 } },
	};
	double base = 0;

	puts("Top 20 by process and symbol over all of the history");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct timing timing;
		struct rig rig;

		fill(&rig, cases[i].days, &cases[i].load);
		timing = time_query(&rig, "{\"since\":\"400d\",\"by\":\"process,symbol\"}");
		base = i ? base : timing.median;
		if (i)
			printf("  %-58s%.1f times as long (%.1f to %.1f)\n", cases[i].name,
			       timing.median / base, timing.least / base, timing.most / base);
		else
			show(cases[i].name, timing);
		rig_clear(&rig);
	}
}

int main(void)
{
	struct rusage usage;

	setlinebuf(stdout);
	full_store();
	growth();
	getrusage(RUSAGE_SELF, &usage);
	printf("  %-58s%ld MB\n", "most memory, writing and reading all of these",
	       usage.ru_maxrss >> 10);
	return 0;
}
