# shellcheck shell=dash
# What every scenario may call. The guest has the users `user` and, in the group cachemon,
# `operator`; the workload `as USER COMMAND...` runs a command as one.

# start [OPTION...]: starts the daemon and waits until it answers. Its pid is in $daemon.
# It samples only the scenario: naming its own code would keep the slow guest busy.
start() {
	(
		echo 0 >/sys/fs/cgroup/cgroup.procs
		exec cachemond --interval 1s --only-cgroup /sys/fs/cgroup/scenario --max-cpu 100 \
			"$@" 2>>daemon.log
	) &
	daemon=$!
	until cachectl status >/dev/null 2>&1; do
		kill -0 "$daemon"
		sleep 0.5
	done
}

stop() {
	kill "$daemon"
	wait "$daemon"
}

# await COMMAND...: runs the command each second until it succeeds, for a minute at most.
await() {
	for _ in $(seq 60); do
		sleep 1
		if "$@"; then return; fi
	done
	echo "waited a minute for: $*"
	return 1
}

# has_state EVENT STATE
has_state() {
	cachectl status --json | grep -q "\"name\":\"$1\"[^}]*\"state\":\"$2\""
}

# has_settled SECOND: reports hold the samples up to that second's end, with their names.
has_settled() {
	local reached
	reached=$(cachectl status --json |
		sed -n 's/.*"sampled_until":\([0-9]*\).*"being_read":false.*/\1/p')
	[ "${reached:-0}" -gt "$1" ]
}

# Waits until what has run so far is in reports, and a second more for mem-wait's verdicts.
settle() {
	await has_settled $(($(date +%s) + 1))
}

# named NAME PROGRAM [ARGUMENT...]: runs a workload with NAME as its comm and its output in NAME.ns.
named() {
	local name="$1"
	ln -s "/bin/$2" "/tmp/$name"
	shift 2
	"/tmp/$name" "$@" >"$name.ns"
}

# Sets kernel.perf_event_max_sample_rate, which cannot be written while the kernel leaves it alone.
limit_rate() {
	echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
	echo "$1" >/proc/sys/kernel/perf_event_max_sample_rate
	echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
}

# query FILE [OPTION...]: writes every row of a query, by symbol unless told.
query() {
	local file="$1"
	shift
	case " $* " in *" --by "*) ;; *) set -- --by symbol "$@" ;; esac
	cachectl query --json --limit 0 "$@" >"$file"
}

report() {
	settle
	query "$@"
}

# fails FILE COMMAND...: the command must fail; what it says goes to FILE.
fails() {
	local file="$1"
	shift
	if "$@" >"$file" 2>&1; then
		echo "should have failed: $*"
		return 1
	fi
}
