/* The instructions that have lately accessed data, each with its evidence and its diagnosis. */
#pragma once

#include "mem_wait/judge/cause.h"
#include "mem_wait/judge/sharing.h"
#include "names/namer.h"

#define MAX_SITES 8192

struct sites;

/* One instruction in one process. Counted by reference. */
struct site {
	uint64_t id;
	struct raw_sample instruction; /* with no stack; it is named only when it must be */
	int start; /* of the instruction, in bytes from that sample's place */
	struct evidence evidence;
	enum data_fit fit;
	double owed; /* the fraction of a wait that is carried over from rounding */
	uint32_t tick; /* of its last access */
	struct diagnosis *diagnosis; /* NULL until it has some evidence */
	struct diagnosis *of_sharing; /* the last one that was about a contended line */
	int shared_misses; /* of those that the hardware has lately sampled, less the others */
};

/* `namer` and `hardware` must outlive it. */
struct sites *sites_create(struct namer *namer, const struct hardware *hardware);
void sites_destroy(struct sites *sites);

/* The site at `start` bytes from the sample's place, or NULL. */
struct site *sites_find(const struct sites *sites, const struct raw_sample *sample, int start);
/* The same, made if need be, with a reference for the caller. It has been used at `tick`. */
struct site *sites_get(struct sites *sites, const struct raw_sample *sample, int start,
		       uint32_t tick);
void site_unref(struct site *site);

/* Brings a site's `fit` and `diagnosis` up to date with its evidence. */
void sites_review(struct sites *sites, struct site *site);
/* Why the site waited for a contended line. It lasts until the next such call. */
struct diagnosis *sites_diagnose_sharing(struct sites *sites, struct site *site,
					 const struct contention *contention);
/* Forgets the idle ones. */
void sites_expire(struct sites *sites, uint32_t tick);

/* Names a sample if it has no name, and moves it to the instruction `start` bytes away. */
void sample_move_to_access(struct namer *namer, struct raw_sample *sample, int start);
