/* What ThreadSanitizer cannot see for itself, since the libraries are not built with it. */
#include "common/sanitizer.h"

#if THREAD_SANITIZED
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

const char *__tsan_default_suppressions(void);

/* SQLite reads its log's index with no lock, by design. */
const char *__tsan_default_suppressions(void)
{
	return "called_from_lib:libsqlite3.so\n";
}

static _Thread_local GDestroyNotify pending_clear;

static void acquire_and_clear(void *box)
{
	__tsan_acquire(box);
	if (pending_clear)
		pending_clear(box);
}

/* Stands in for GLib's own, to say that each release comes before the last one. */
void g_atomic_rc_box_release_full(void *box, GDestroyNotify clear)
{
	typeof(g_atomic_rc_box_release_full) *release = dlsym(RTLD_NEXT, __func__);

	__tsan_release(box);
	pending_clear = clear;
	release(box, acquire_and_clear);
}
#endif
