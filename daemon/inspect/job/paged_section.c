#include "inspect/job/paged_section.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "inspect/job/job_memory.h"

#define PIECE_SIZE (1 << 20)
#define MAX_PIECES 256
#define READ_SIZE (64 << 10)
#define DEFLATE_BEST_RATIO 1032

struct paged_section {
	uint8_t *start;
	uint64_t size;
	int fd;
	uint64_t deflated_at;
	/* A z_stream for the start of each piece that has been reached. Each takes 40 KB. */
	GPtrArray *restarts;
	struct paged_section *next;
};

/* Global, since a signal's handler takes no context. A job has one thread. */
static struct {
	struct paged_section *sections;
	uint8_t *pieces[MAX_PIECES]; /* a ring of those in memory */
	size_t oldest, count;
} pager;

static void *map_nothing(void *at, size_t size)
{
	return mmap(at, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
}

/* It notes where the next piece starts, if that is new. A corrupt stream ends the job. */
static void inflate_piece(struct paged_section *section, size_t index, uint8_t *out)
{
	z_stream *stream = g_new(z_stream, 1);
	g_autofree uint8_t *input = g_malloc(READ_SIZE);
	int status = inflateCopy(stream, section->restarts->pdata[index]);

	stream->next_out = out;
	stream->avail_out = MIN(section->size - index * PIECE_SIZE, PIECE_SIZE);
	while (status == Z_OK && stream->avail_out) {
		ssize_t got = pread(section->fd, input, READ_SIZE,
				    (off_t)(section->deflated_at + stream->total_in));

		stream->next_in = input;
		stream->avail_in = MAX(got, 0);
		status = inflate(stream, Z_NO_FLUSH);
	}
	if ((status != Z_OK && status != Z_STREAM_END) || stream->avail_out)
		_exit(EXIT_FAILURE);
	if (index + 1 == section->restarts->len) {
		g_ptr_array_add(section->restarts, stream);
	} else {
		inflateEnd(stream);
		g_free(stream);
	}
}

static void load_piece(struct paged_section *section, size_t index)
{
	uint8_t *piece = section->start + index * PIECE_SIZE;

	if (pager.pieces[pager.oldest])
		map_nothing(pager.pieces[pager.oldest], PIECE_SIZE);
	pager.pieces[pager.oldest] = piece;
	pager.oldest = (pager.oldest + 1) % pager.count;
	while (mprotect(piece, PIECE_SIZE, PROT_READ | PROT_WRITE))
		if (!job_memory_grow(PIECE_SIZE))
			_exit(EXIT_FAILURE);
	while (section->restarts->len <= index)
		inflate_piece(section, section->restarts->len - 1, piece);
	inflate_piece(section, index, piece);
}

/* It may allocate, since malloc() reads no section and so is never what it interrupts. */
static void on_fault(int number, siginfo_t *fault, void *context G_GNUC_UNUSED)
{
	int saved = errno;

	for (struct paged_section *section = pager.sections; section; section = section->next) {
		uint64_t offset = (uintptr_t)fault->si_addr - (uintptr_t)section->start;

		if (offset < section->size) {
			load_piece(section, offset / PIECE_SIZE);
			errno = saved;
			return;
		}
	}
	signal(number, SIG_DFL);
}

/* gelf_getchdr() would copy the whole of a section that is not aligned. */
uint64_t paged_section_size(const GElf_Ehdr *file, const GElf_Shdr *header, struct wire stored)
{
	Elf64_Chdr compression;

	if (file->e_ident[EI_CLASS] != ELFCLASS64 || !(header->sh_flags & SHF_COMPRESSED) ||
	    !wire_copy(&stored, &compression, sizeof(compression)) ||
	    compression.ch_type != ELFCOMPRESS_ZLIB ||
	    compression.ch_size / DEFLATE_BEST_RATIO > stored.left)
		return 0;
	return compression.ch_size;
}

/* Which of the two libdw asks for depends on its version. */
static void replace_data(Elf_Scn *section, const struct paged_section *paged)
{
	Elf_Data *views[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };

	for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
		if (!views[i])
			continue;
		views[i]->d_buf = paged->start;
		views[i]->d_size = paged->size;
	}
}

void paged_sections_limit(uint64_t bytes)
{
	pager.count = pager.count ?: CLAMP(bytes / PIECE_SIZE, 8, MAX_PIECES);
}

void paged_section_install(Elf_Scn *section, int fd, uint64_t size)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	struct paged_section paged = { map_nothing(NULL, size + PIECE_SIZE), size, fd,
				       .next = pager.sections };
	g_autofree z_stream *first = g_new0(z_stream, 1);
	GElf_Shdr header;
	sigset_t faults;

	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	if (paged.start == MAP_FAILED || sigaction(SIGSEGV, &action, NULL) ||
	    sigprocmask(SIG_UNBLOCK, &faults, NULL) || !gelf_getshdr(section, &header) ||
	    inflateInit(first) != Z_OK)
		return;
	/* The checksum comes last, and the end may never be read. */
	inflateValidate(first, false);
	paged.deflated_at = header.sh_offset + sizeof(Elf64_Chdr);
	paged.restarts = g_ptr_array_new();
	g_ptr_array_add(paged.restarts, g_steal_pointer(&first));
	pager.sections = g_memdup2(&paged, sizeof(paged));
	header.sh_flags &= ~SHF_COMPRESSED;
	gelf_update_shdr(section, &header);
	replace_data(section, &paged);
}
