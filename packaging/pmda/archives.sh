# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh disable=SC2154 # has_systemd and its kin come from pmcd.sh
# Keeping pmlogger and its archives intact across a change of agent, for Install and Remove.

history_log=/var/log/pmtally-rewrite.log
paused=false

primary_logger() {
	pid=$(readlink "$PCP_TMP_DIR/pmlogger/primary") && [ -d "/proc/${pid##*/}" ] && echo "${pid##*/}"
}

logger_is_settled() {
	! systemctl list-jobs --no-legend pmlogger.service | grep -q pmlogger
}

# pmlogger exits when a logged metric changes its identifiers, and must not be writing what we rewrite.
pause_logger() {
	# When pmcd runs Install at boot, pmlogger is starting too.
	! has_systemd || wait_for 120 logger_is_settled
	archive_dir=$PCP_ARCHIVE_DIR/$(hostname)
	if logger=$(primary_logger); then
		archive_dir=$(dirname "$(sed -n 3p "$PCP_TMP_DIR/pmlogger/$logger")")
	fi
	if has_systemd; then
		case $(systemctl is-active pmlogger.service) in active | activating) ;; *) return 0 ;; esac
		echo "Stopping pmlogger while the agent is replaced ..."
		paused=true
		systemctl stop pmlogger.service
	elif [ -n "$logger" ]; then
		paused=true
		"$PCP_RC_DIR/pmlogger" stop
	fi
	[ -z "$logger" ] || wait_for 30 are_gone "$logger"
}

resume_logger() {
	$paused || return 0
	paused=false
	if has_systemd; then
		echo "Starting pmlogger ..."
		systemctl --no-block start pmlogger.service
	else
		"$PCP_RC_DIR/pmlogger" start 9<&-
	fi
}

# Runs from copies, because the package may be gone in a moment. The lock keeps two switches in order.
convert_history() {
	job=$(mktemp -d "$PCP_TMPFILE_DIR/pmtally-rewrite.XXXXXX") && cp "$rewrite" "$job/script" && cp "$1" "$job/layout" || return
	cat >"$job/run" <<-'END'
		exec >>"$2" 2>&1
		flock 1
		echo "$(date): converting $1"
		nice -n 19 sh "${0%/*}/script" --like "${0%/*}/layout" "$1" && echo "finished" || echo "finished, with errors"
		rm -r "${0%/*}"
	END
	if has_systemd; then
		systemd-run --quiet --no-block --collect sh "$job/run" "$archive_dir" "$history_log"
	else
		(cd / && setsid sh "$job/run" "$archive_dir" "$history_log" </dev/null >/dev/null 2>&1 9<&- &)
	fi
	echo "Converting older archives in the background; see $history_log."
}

# Gives the archives a layout: those that the daily job has yet to merge now, and the rest once pmlogger runs again.
# Rules left for the daily job would not do: they would also meet archives of other configs and hosts, and spoil them.
convert_archives() {
	for meta in "$archive_dir"/*.[0-2][0-9].[0-5][0-9].meta* "$archive_dir"/*.[0-2][0-9].[0-5][0-9]-*.meta*; do
		[ ! -f "$meta" ] || "$rewrite" --like "$1" "$meta"
	done
	resume_logger
	[ -z "$(find -H "$archive_dir" -maxdepth 1 -name '*.meta*' 2>/dev/null)" ] || convert_history "$1"
}

# save_layout FILE leaves the file as it was if no agent answers.
save_layout() {
	"$rewrite" --layout >"$1.new" 2>/dev/null && mv "$1.new" "$1" && return
	rm -f "$1.new"
	return 1
}
