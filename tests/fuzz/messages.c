/* What the server sends to the privileged roles: the checks, and the planning that follows them. */
#include "ipc/messages.h"

#include "count/count_plan.h"
#include "count/counting.h"
#include "fuzz.h"
#include "ipc/recording.h"
#include "mem_wait/recipe.h"
#include "opener/open_debug.h"

static const struct {
	uint32_t type;
	size_t size;
} kinds[] = {
	{ MESSAGE_COUNT, sizeof(struct counting_request) },
	{ MESSAGE_RECORD, sizeof(struct recording_request) },
	{ MESSAGE_FIND_DEBUG, sizeof(struct find_debug_message) },
	{ MESSAGE_LOAD_RECIPES, sizeof(struct recipe) },
};

static struct pmu_host *host;
static struct packet packet;

/* Zeros are put back before it is used, so that a mutation seldom lands in them. */
static void seed(uint8_t kind, const void *message)
{
	struct wire bytes = wire_over(message, kinds[kind].size);

	while (bytes.left && !bytes.at[bytes.left - 1])
		bytes.left--;
	fuzz_seed_choice(kind, fuzz_bytes(bytes));
}

static void prepare(void)
{
	host = pmu_host_create_for_cpu("GenuineIntel-6-8F", &(struct error){ "" });
	seed(0, &(struct counting_request){ .pid = 1, .events = "cycles,llc-miss:u,page-faults" });
	seed(0, &(struct counting_request){ .job = COUNTING_TOPDOWN, .duration = NS_PER_S });
	seed(0, &(struct counting_request){ .job = COUNTING_SURVEY, .cpu = "zen4" });
	seed(1, &(struct recording_request){ 1, 1, 997, .duration = NS_PER_S, .event = "loads" });
	seed(2, &(struct find_debug_message){ 1, "abcdef01", "app.debug" });
	seed(3, &(struct recipe){ 0 });
}

static void plan(const struct counting_request *request)
{
	g_autofree struct counting_reply *reply = g_new0(struct counting_reply, 1);
	g_autofree struct count_plan *made = g_new0(struct count_plan, 1);
	int result = 0;

	/* A survey of this host would open events. */
	if (request->job != COUNTING_SURVEY)
		result = count_plan_make(made, host, request,
					 (struct count_rights){ request->all, request->on_exec },
					 reply);
	else if (*request->cpu)
		result = count_plan_survey(host, request, reply);
	g_assert(result ? !!reply->error.text[0] : reply->entry_count <= COUNTING_MAX_EVENTS);
}

static void run(struct wire input)
{
	unsigned int kind = fuzz_choose(&input, G_N_ELEMENTS(kinds));
	g_autofree void *message = g_malloc0(kinds[kind].size);

	wire_copy(&input, message, MIN(input.left, kinds[kind].size));
	packet.type = kinds[kind].type;
	packet.size = kinds[kind].size;
	memcpy(packet.data, message, packet.size);
	if (packet.type == MESSAGE_FIND_DEBUG) {
		const struct find_debug_message *request = message;

		g_assert(!open_debug_request_is_valid(request) ||
			 (!strpbrk(request->build_id, "./") && !strchr(request->debug_link, '/')));
	} else if (packet.type == MESSAGE_LOAD_RECIPES) {
		recipe_is_valid(message);
	} else if (counting_is_well_formed(&packet) && packet.type == MESSAGE_COUNT) {
		plan(message);
	}
}

const struct fuzz_target fuzz_messages = { "messages", prepare, run };
