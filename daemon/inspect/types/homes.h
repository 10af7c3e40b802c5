/*
 * When a function is too large for gcc to track its variables, each is said to be in one register
 * throughout its scope, though it is there only while it is live. These find when that is safe.
 */
#pragma once

#include "inspect/types/routine.h"

#define HOME_ALWAYS (-2)

/*
 * HOME_ALWAYS if nothing in `scope` overwrites `reg`. If one instruction does, that must be the
 * variable's assignment, and this gives the op after it. Otherwise NO_INDEX.
 */
int home_holds_variable(const struct program *program, const struct routine *routine,
			Dwarf_Die *scope, int reg);

/* The register in which a parameter of the routine arrives; NO_REGISTER if that is not certain. */
int home_on_entry(struct program *program, const struct routine *routine, Dwarf_Die *parameter);
