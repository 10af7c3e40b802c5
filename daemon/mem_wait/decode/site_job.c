#include "common/cleanup.h"
#include "inspect/job/job.h"
#include "mem_wait/decode/site_recipe.h"

DEFINE_AUTO(site_decoder, site_decoder_destroy)

int site_job(struct job *job)
{
	AUTO(site_decoder) *decoder = site_decoder_create(THIS_MACHINE);
	g_autofree struct site_code *code = g_new(struct site_code, 1);
	int result = 0;

	if (!decoder)
		return error_set(&job->error, ENOTSUP, "Capstone was built without this machine");
	while (result == 0 && job_receive(job) == 0) {
		struct recipe recipe = { 0 };
		struct site_window window;

		result = job_read_arguments(job, &window, sizeof(window));
		if (result < 0)
			break;
		if (site_decode(decoder, &window, code))
			site_recipe(code, &recipe);
		result = job_reply(job, &recipe, sizeof(recipe));
	}
	return result;
}
