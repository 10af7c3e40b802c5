/* Copies a file. Nothing is parsed here, so a crafted file has no bug to exploit. */
#include "common/cleanup.h"
#include "common/clock.h"
#include "inspect/job/job.h"
#include "tables/file_copy.h"

static int send_contents(struct job *job, int file, uint64_t size)
{
	g_autofree uint8_t *piece = g_malloc(COPY_PIECE_SIZE);
	int result = 0;

	for (uint64_t done = 0; done < size && result == 0;) {
		ssize_t got = pread(file, piece, MIN(COPY_PIECE_SIZE, size - done), done);

		if (got < 0)
			return error_from_errno(&job->error, "cannot read it");
		if (got == 0)
			return error_set(&job->error, ESTALE, "it was cut short while it was read");
		result = job_reply(job, piece, got);
		done += got;
	}
	return result;
}

int copy_job(struct job *job)
{
	struct copy_job copy;
	int result = job_read_arguments(job, &copy, sizeof(copy));
	AUTO_FD int file = result < 0 ? result : job_open(job, 0);
	struct file_facts facts;
	struct stat status;

	if (file < 0)
		return file;
	if (fstat(file, &status) || !S_ISREG(status.st_mode))
		return error_set(&job->error, EINVAL, "it is not a regular file");
	if (!copy.stamp.size)
		copy.stamp = (struct file_stamp){ status.st_size,
						  (uint64_t)status.st_mtim.tv_sec * NS_PER_S +
							  status.st_mtim.tv_nsec };
	facts = file_facts_of(file, &status);
	result = job_reply(job, &facts, sizeof(facts));
	if (result == 0 && facts.size <= copy.max_size)
		result = send_contents(job, file, facts.size);
	if (result == 0 && !copy.grows)
		result = job_check_stamp(job, file, &copy.stamp);
	return result < 0 ? result : job_reply(job, "", 0);
}
