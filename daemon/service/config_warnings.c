#include "service/config_warnings.h"

#include <sys/stat.h>

#include "common/log.h"
#include "objects/fetcher.h"
#include "perf/cpu_list.h"
#include "sampler/sampling.h"
#include "service/privileges.h"
#include "service/scrape_port.h"

/* What this user may not look at may well be right for the daemon. */
static void warn_if(int result, const struct error *error)
{
	if (result < 0 && result != -EACCES && result != -EPERM)
		log_line("warning: %s", error->text);
}

/* It is made or awaited if it is missing, so only something else in its way is a fault. */
static int check_place(const char *setting, const char *path, mode_t type, struct error *error)
{
	struct stat status;

	if (!g_path_is_absolute(path))
		return error_set(error, EINVAL,
				 "%s: '%s' is a relative path, so it depends on where the daemon "
				 "is started",
				 setting, path);
	if (stat(path, &status))
		return errno == ENOENT
			       ? 0
			       : error_from_errno(error, "%s: cannot use %s", setting, path);
	if ((status.st_mode & S_IFMT) != type)
		return error_set(error, EEXIST, "%s: %s exists, and is not a %s", setting, path,
				 type == S_IFDIR ? "directory" : "socket");
	return 0;
}

static int check_cgroup(const char *path, struct error *error)
{
	AUTO_FD int cgroup = path ? sampling_open_cgroup(path, error) : -1;

	if (path && cgroup == -ENOENT)
		return error_set(error, ENOENT, "only-cgroup: there is no %s", path);
	return path ? cgroup : 0;
}

static int check_needs_metrics(const struct config *config, struct error *error)
{
	if (config->metrics || (!config->metrics_detail && !config->metrics_token_file))
		return 0;
	return error_set(error, EINVAL, "%s does nothing while metrics is off",
			 config->metrics_detail ? "metrics-detail" : "metrics-token-file");
}

void config_warnings_log(const struct config *config)
{
	struct account account;
	struct error error;

	warn_if(check_place("socket", config->socket, S_IFSOCK, &error), &error);
	warn_if(check_place("state-dir", config->state_dir, S_IFDIR, &error), &error);
	warn_if(check_place("container-logs", config->container_logs, S_IFDIR, &error), &error);
	warn_if(check_cgroup(config->only_cgroup, &error), &error);
	warn_if(cpu_list_require_online(config->cpus ?: "", &error), &error);
	warn_if(privileges_find_account(config->run_as, &account, &error), &error);
	warn_if(fetcher_check(config, &error), &error);
	warn_if(scrape_port_check_address(config, &error), &error);
	warn_if(scrape_port_check_token(config, &error), &error);
	warn_if(check_needs_metrics(config, &error), &error);
}
