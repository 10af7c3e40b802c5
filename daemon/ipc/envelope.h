/*
 * Even close() can stall on FUSE or NFS, so the server never holds another user's file. It holds
 * an envelope: a socket with the file's descriptor queued in it, which is safe to pass on and to
 * close. The file stays open, and its filesystem busy, until the last copy of the envelope is gone.
 */
#pragma once

/* A new envelope around `file`, which stays the caller's to close. */
int envelope_seal(int file);

/* A new descriptor for the file inside, any number of times. All share one offset: use pread(). */
int envelope_open(int envelope);

/* A new envelope around a copy of the vDSO, which is the same in every 64-bit process. */
int envelope_of_vdso(void);
