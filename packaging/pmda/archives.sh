# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh disable=SC2154 # has_systemd and its kin come from pmcd.sh
# pmlogger and its archives across a change of agent, for Install and Remove. Nothing here changes an archive.

paused=false

primary_logger() {
	pid=$(readlink "$PCP_TMP_DIR/pmlogger/primary") && [ -d "/proc/${pid##*/}" ] && echo "${pid##*/}"
}

logger_is_settled() {
	! systemctl list-jobs --no-legend pmlogger.service | grep -q pmlogger
}

# When pmcd runs Install at boot, pmlogger is starting too, and would miss the metrics if it met no agent.
find_logger() {
	! has_systemd || wait_for 120 logger_is_settled
	archive_dir=$PCP_ARCHIVE_DIR/$(hostname)
	if logger=$(primary_logger); then
		archive_dir=$(dirname "$(sed -n 3p "$PCP_TMP_DIR/pmlogger/$logger")")
	fi
}

# pmlogger exits when a logged metric goes, or changes its identifiers.
pause_logger() {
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

# Whether two layouts give some name, identifier or instance different meanings.
layouts_conflict() {
	awk '
		function same(key, value) { if (key in seen && seen[key] != value "") conflict = 1; seen[key] = value "" }
		$1 == "metric" && $2 ~ /^perfevent\./ { same($2, $3 " " $4); same($3, $2); is_ours[$4] = 1 }
		$1 == "instance" && $2 in is_ours { same($2 " " $3, $4); same($2 " " $4, $3) }
		END { exit !conflict }' "$1" "$2"
}

newest_archive_conflicts() {
	newest=
	for meta in "$archive_dir"/*.meta*; do
		[ ! -f "$meta" ] || newest=$meta
	done
	[ -n "$newest" ] && "$rewrite" --dry-run "$newest" 2>/dev/null | grep -q 'needs rewriting$'
}

# advise_rewrite CAUSE
advise_rewrite() {
	warn "warning: $1"
	cat >&2 <<-END
		No archive was changed. PCP cannot merge archives whose identifiers differ, and tonight's merge may drop
		today's earlier perfevent values. To convert the older archives, restart pmlogger and run
		    pmtally-rewrite '$archive_dir'
		On a central logger, run: pmtally-rewrite -h $(hostname) FOLDER
	END
}

# save_layout FILE leaves the file as it was if no agent answers.
save_layout() {
	"$rewrite" --layout >"$1.new" 2>/dev/null && mv "$1.new" "$1" && return
	rm -f "$1.new"
	return 1
}
