/* Every sample with its process, thread and lines, for `go tool pprof` and Go's compiler. */
#include "common/containers.h"
#include "export/export.h"
#include "export/pprof_writer.h"
#include "query/frame_lines.h"

struct labelling {
	const struct selection *selection;
	GHashTable *by_process; /* struct process_texts */
	GStringChunk *texts;
};

struct process_texts {
	const char *service;
	const char *workload;
	const char *pid; /* NULL if it has none */
};

static const struct process_texts *texts_of(struct labelling *labelling, struct process *process)
{
	struct process_texts *texts = g_hash_table_lookup(labelling->by_process, process);
	g_autofree char *service = NULL, *workload = NULL, *pid_text = NULL;
	uint32_t pid;

	if (texts)
		return texts;
	service = cgroup_name(process->cgroup);
	workload = process_workload(process);
	pid = selection_pid_of(labelling->selection, process);
	pid_text = g_strdup_printf("%u", pid);
	texts = g_new(struct process_texts, 1);
	*texts = (struct process_texts){
		g_string_chunk_insert_const(labelling->texts, service),
		g_string_chunk_insert_const(labelling->texts, workload),
		pid ? g_string_chunk_insert_const(labelling->texts, pid_text) : NULL,
	};
	g_hash_table_insert(labelling->by_process, process, texts);
	return texts;
}

static void put_labels(struct pprof_writer *writer, const struct sample *sample, void *context)
{
	const struct process_texts *texts = texts_of(context, sample->process);
	const struct pod *pod = sample->process->pod;

	pprof_put_label(writer, "comm", sample->process->comm);
	pprof_put_label(writer, "service", texts->service);
	pprof_put_label(writer, "thread", *sample->thread.text ? sample->thread.text : NULL);
	pprof_put_label(writer, "pid", texts->pid);
	pprof_put_label(writer, "workload", texts->workload);
	if (!pod)
		return;
	pprof_put_label(writer, "namespace", pod->namespace);
	pprof_put_label(writer, "pod", pod->name);
	pprof_put_label(writer, "container", pod->container);
}

int export_pprof(struct query *query, const struct selection *selection, struct spool *file)
{
	g_autoptr(GHashTable) by_process = id_table_create(g_free);
	g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 12);
	AUTO(profile) *profile = NULL;
	int result = export_load(query, selection,
				 DETAIL_PROCESS | DETAIL_PID | DETAIL_THREAD | DETAIL_OFFSET |
					 DETAIL_STACK,
				 &profile);

	result = result ?: frame_lines_learn(query, profile, FRAMES_ALL);
	if (result != 0)
		return result;
	return pprof_write(query,
			   &(struct pprof){ .profile = profile,
					    .records = profile->entries,
					    .type = profile->event.name,
					    .counts_samples = true,
					    .has_addresses = true,
					    .label = put_labels,
					    .context = &(struct labelling){ &profile->selection,
									    by_process, texts } },
			   file);
}
