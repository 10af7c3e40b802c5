/*
 * What a busy 64-CPU host would sample: 300 services in 2,000 processes, each one of the real
 * programs in a corpus (../corpus.py). The nth largest service is 1/n as busy as the first, and
 * each program has about the same part of the host.
 */
#pragma once

#include "model/batch.h"
#include "model/event_list.h"

#define LOAD_CPUS 64
#define LOAD_RATE 99
#define LOAD_EVENTS 3
#define LOAD_SAMPLES_A_SECOND (LOAD_CPUS * LOAD_RATE * LOAD_EVENTS)
#define LOAD_SERVICES 300
#define LOAD_PROCESSES 2000
/* Of each program. Every build has files of its own, the C library among them. */
#define LOAD_BUILDS 5

/* A sample, in the corpus's own symbols. Each has a number, from 1, in its `row.id`. */
struct draw {
	unsigned int event;
	unsigned int process;
	unsigned int service;
	unsigned int build; /* among those of all the programs */
	int64_t value;
	struct frame leaf;
	bool truncated;
	bool is_unique; /* its stack will not come again */
	uint32_t depth;
	struct frame callers[MAX_FRAMES];
};

struct load;

struct load *load_create(const char *corpus);
unsigned int load_builds(const struct load *load);
unsigned int load_symbols(const struct load *load);
void load_events(struct event_list *events);

/*
 * What the corpus has only once stands for all that it lacks: such a line is moved at random within
 * its function, and such a stack is given another's outer callers. So neither ever repeats.
 */
void load_draw(struct load *load, struct draw *draw);
/* Gives each event a new period, as the collector may each second. */
void load_retune(struct load *load);

void require(int result, const struct error *error);
void show(const char *name, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The steps, which work on the state directory that they are run in. */
void year_until_last_night(struct load *load);
void year_from_last_night(struct load *load);
void year_check(void);
void replay_run(const char *corpus, unsigned int seconds);
