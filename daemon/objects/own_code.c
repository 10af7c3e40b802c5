#include "objects/own_code.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/wire.h"
#include "ipc/envelope.h"

#define NOTE_PADDED(size) (((size_t)(size) + 3) & ~(size_t)3)

int own_vdso_envelope(void)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_FD int copy = memfd_create("vdso", MFD_CLOEXEC);
	ssize_t size;

	if (!image || copy < 0)
		return -ENOENT;
	size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	return write(copy, image, size) == size ? envelope_seal(copy) : -EIO;
}

char *own_kernel_build_id(void)
{
	g_autofree char *notes = NULL;
	gsize size = 0;
	struct wire wire;
	Elf64_Nhdr note;

	if (!g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL))
		return NULL;
	wire = wire_over(notes, size);
	while (wire_copy(&wire, &note, sizeof(note))) {
		const char *name = wire_bytes(&wire, NOTE_PADDED(note.n_namesz));
		const uint8_t *id = wire_bytes(&wire, NOTE_PADDED(note.n_descsz));
		GString *hex;

		if (!id || note.n_type != NT_GNU_BUILD_ID ||
		    note.n_namesz != sizeof(ELF_NOTE_GNU) ||
		    memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) != 0)
			continue;
		hex = g_string_new(NULL);
		for (uint32_t i = 0; i < note.n_descsz; i++)
			g_string_append_printf(hex, "%02x", id[i]);
		return g_string_free(hex, FALSE);
	}
	return NULL;
}
