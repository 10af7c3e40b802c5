/* What the running kernel tells any process about its own code. */
#pragma once

/* An envelope with a copy of the vDSO, which is the same in every 64-bit process. */
int own_vdso_envelope(void);

/* The kernel's build id in hex, which the caller frees; NULL if it has none. */
char *own_kernel_build_id(void);
