# shellcheck shell=dash
# A host that ships, shuts down and comes back within the hour. test_shutdown.py reads what this writes.

# It answers as ClickHouse does when it holds nothing, and keeps what is inserted.
mkdir -p /www/cgi-bin
cat >/www/cgi-bin/index.cgi <<'END'
#!/bin/sh
case $QUERY_STRING in
*INSERT*) head -c "$CONTENT_LENGTH" >>/out/received ;;
*) head -c "$CONTENT_LENGTH" >/dev/null ;;
esac
printf 'Content-Type: text/plain\r\n\r\n'
END
chmod 755 /www/cgi-bin/index.cgi

# work NAME: uses CPU time in a unit of that name, and notes how much was sampled.
work() {
	systemctl start "work@$1.service"
	report "$1" --event cpu-clock --cgroup "/system.slice/system-work.slice/work@$1.service"
}

# Every unit stops as at a real shutdown, but for this scenario and the journal.
shut_down() {
	systemctl start shutdown.target
	await sh -c '! systemctl is-active cachemon.service network.service'
	cp received "$1"
	systemctl stop shutdown.target
}

systemd-sysusers
systemctl start cachemon.service cachemon-ship.timer
systemctl start cachemon-ship.service
work first
shut_down after_first

systemctl start cachemon.service cachemon-ship.timer
work second
systemctl start cachemon-ship.service
cp received after_return
shut_down after_second
