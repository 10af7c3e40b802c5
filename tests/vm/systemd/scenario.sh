# shellcheck shell=dash
# The life of the shipped unit. test_systemd.py reads what this writes.

state() { systemctl show cachemon.service >"$1"; }

pid_of() { grep -lx "$1" /proc/[0-9]*/comm | cut -d / -f 3 | sort -n | head -n 1; }

cat /proc/1/comm >init
cat /proc/sys/kernel/perf_event_paranoid >paranoid
systemd-sysusers
chmod 700 /root
echo 0123456789abcdef >/root/token
systemctl start cachemon.socket
state before
as user cachectl status --json >first_answer
state activated

cp /bin/split /home/user/private
chown user /home/user/private
chmod 700 /home/user/private
as user /home/user/private 1000 >/dev/null
as user jit_map 300
dd if=/dev/zero of=/dev/null bs=1M count=200 2>/dev/null
report kernel --event cpu-clock --comm dd --kernel
as user cachectl query --json --event cpu-clock --comm private --by object,symbol >home
as user cachectl query --json --event cpu-clock --comm jit_map --by symbol >jit
as user cachectl annotate major --json --event cpu-clock >annotated
as user cachectl stat --json --event task-clock -- split 100 2>counted >/dev/null
as user cachectl record --json --event cpu-clock -- split 100 >recorded
wget -q -O metrics --header 'Authorization: Bearer 0123456789abcdef' http://127.0.0.1:9464/metrics

logged() { until journalctl | grep -q "$1"; do sleep 1; done; }

echo fedcba9876543210 >/root/token
systemctl reload cachemon
logged 'reloaded the settings and the token'
wget -q -O reloaded --header 'Authorization: Bearer fedcba9876543210' http://127.0.0.1:9464/metrics

for role in cachemond cachemond-open cachemond-serve cachemond-insp; do
	cat "/proc/$(pid_of $role)/status" >$role.status
	cat "/proc/$(pid_of $role)/oom_score_adj" >$role.oom
done
cat "/proc/$(pid_of cachemond-open)/stat" >opener.stat
cat "/proc/$(pid_of cachemond)/mounts" >mounts
stat -c '%U %a' /var/lib/cachemon /var/lib/cachemon/cachemon.db >owners

kill -KILL "$(pid_of cachemond)"
until [ "$(systemctl show -P NRestarts cachemon)" = 1 ]; do sleep 2; done
cachectl query --json --event cpu-clock --comm private --by object,symbol >after_crash

group=/sys/fs/cgroup/system.slice/cachemon.service
cat $group/memory.max >memory.max
cat $group/memory.peak >memory.peak
cat $group/memory.stat >memory.stat

# exhaust ROLE: stands in for a process of that role which takes memory without end.
exhaust() {
	echo $(($(cat $group/memory.current) + 40000000)) >$group/memory.max
	(
		cat "/proc/$(pid_of "$1")/oom_score_adj" >/proc/self/oom_score_adj
		echo 0 >$group/cgroup.procs
		exec dd if=/dev/zero of=/dev/null bs=200M count=1
	) || true
}

named unstored split 300
settle
exhaust cachemond-insp
state after_parser
exhaust cachemond-serve
until [ "$(systemctl show -P NRestarts cachemon)" = 2 ]; do sleep 1; done
query after_oom --event cpu-clock --comm unstored
dmesg | sed -n 's/.*Killed process [0-9]* (\(.*\)) total-vm.*/\1/p' >killed

as user split 300 >/dev/null
rm /run/cachemon/cachemon.sock
logged 'restart cachemon.socket'
systemctl restart cachemon.socket
systemctl start cachemon
as user split 300 >/dev/null
report after_restart --event cpu-clock --comm split --by process

echo 'rat = 5' >/etc/cachemon.conf
kill -STOP "$(pid_of cachemond-serve)"
until systemctl is-failed --quiet cachemon; do sleep 8; done
state misconfigured
fails refused cachectl status
