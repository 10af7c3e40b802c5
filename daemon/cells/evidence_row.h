/* All of a diagnosis but its cause and level, as a blob of the `evidence` table holds it. */
#pragma once

#include "common/wire.h"
#include "model/diagnosis.h"

struct evidence_row {
	/* Its sharers' frames have no symbols, and their offsets count from these. */
	struct diagnosis figures;
	int64_t symbols[MAX_SHARERS];
};

/* Whether it knows more than a cause and a level. */
bool diagnosis_has_evidence(const struct diagnosis *diagnosis);
/* Equal for equal diagnoses, even if their symbols are distinct objects. It is never stored. */
uint64_t diagnosis_hash(const struct diagnosis *diagnosis);

void evidence_row_encode(const struct evidence_row *row, GByteArray *blob);
/* False if it is malformed. */
bool evidence_row_decode(struct wire blob, struct evidence_row *row);
