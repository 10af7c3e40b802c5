#include "objects/stored_path.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/pool.h"
#include "ipc/envelope.h"
#include "ipc/packet.h"

#define THREADS 4
#define MAX_WAITING 32
#define PATIENCE_MS 2000

struct path_opener {
	struct pool *threads;
};

struct request {
	int answer_to;
	char path[];
};

struct answer {
	struct file_facts facts;
	int64_t failure;
};

static int seal_regular_file(const char *path, struct file_facts *facts)
{
	AUTO_FD int file = -1;
	struct stat status;

	if (stat(path, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -ENOENT;
	file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (file < 0 || fstat(file, &status))
		return -errno;
	*facts = file_facts_of(file, &status);
	return S_ISREG(status.st_mode) ? envelope_seal(file) : -ENOENT;
}

static void answer_request(void *task, void *context G_GNUC_UNUSED)
{
	g_autofree struct request *request = task;
	struct answer answer = { 0 };
	AUTO_FD int envelope = seal_regular_file(request->path, &answer.facts);

	answer.failure = MIN(envelope, 0);
	packet_send(request->answer_to,
		    &(struct packet_out){ 0, &answer, sizeof(answer), &envelope, envelope >= 0 },
		    MSG_DONTWAIT);
	close(request->answer_to);
}

struct path_opener *path_opener_create(void)
{
	struct path_opener *opener = g_new(struct path_opener, 1);

	opener->threads = pool_create(THREADS, answer_request, NULL);
	return opener;
}

void path_opener_destroy(struct path_opener *opener)
{
	/* A thread that is stuck must not hold up the server's exit. */
	if (!pool_backlog(opener->threads))
		pool_destroy(opener->threads);
	g_free(opener);
}

int stored_path_open(struct path_opener *opener, const char *path, struct file_facts *facts)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	size_t size = strlen(path) + 1;
	AUTO_FD int answers = -1;
	struct request *request;
	struct answer answer;
	int ends[2];
	int result = *path != '/'				    ? -ENOENT
		     : pool_backlog(opener->threads) >= MAX_WAITING ? -EBUSY
								    : packet_socketpair(ends);

	if (result < 0)
		return result;
	answers = ends[0];
	request = g_malloc(sizeof(*request) + size);
	request->answer_to = ends[1];
	memcpy(request->path, path, size);
	pool_push(opener->threads, request);
	poll(&(struct pollfd){ .fd = answers, .events = POLLIN }, 1, PATIENCE_MS);
	if (packet_receive(answers, packet, MSG_DONTWAIT) < 0)
		return -ETIMEDOUT;
	memcpy(&answer, packet->data, sizeof(answer));
	*facts = answer.facts;
	return answer.failure ?: packet->fds[0] >= 0 ? packet->fds[0] : -EMFILE;
}
