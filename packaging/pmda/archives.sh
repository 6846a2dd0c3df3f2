# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh disable=SC2154 # has_systemd and its kin come from pmcd.sh
# Keeping pmlogger and its archives whole across a change of agent, for Install and Remove.

rules_file=$PCP_VAR_DIR/config/pmlogrewrite/pmtally.conf
paused=false

primary_logger() {
	pid=$(readlink "$PCP_TMP_DIR/pmlogger/primary") && [ -d "/proc/${pid##*/}" ] && echo "${pid##*/}"
}

# pmlogger exits when a logged metric changes its identifiers, and must not be writing what we rewrite.
pause_logger() {
	archive_dir=$PCP_ARCHIVE_DIR/$(hostname)
	if logger=$(primary_logger); then
		archive_dir=$(dirname "$(sed -n 3p "$PCP_TMP_DIR/pmlogger/$logger")")
	fi
	if has_systemd; then
		case $(systemctl is-active pmlogger.service) in active | activating) ;; *) return 0 ;; esac
		echo "Stopping pmlogger for the switch ..."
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

# The daily job gives the same rules to every host's archives, and ours fit this host's only.
logs_other_hosts() {
	for meta in "$PCP_ARCHIVE_DIR"/*/*.meta*; do
		[ -f "$meta" ] && [ "$(realpath "${meta%/*}")" != "$(realpath -m "$archive_dir")" ] && return
	done
	return 1
}

write_rules() {
	{
		echo "# Written by pmtally's ${0##*/}, so that archives from before the change of agent merge with later ones."
		"$rewrite" --like "$2" --rules "$1"
	} >"${rules_file%/*}/.pmtally" && mv "${rules_file%/*}/.pmtally" "$rules_file"
}

# convert_archives FROM TO, two layouts. What the next daily merge will read is rewritten now; the daily job
# does the older archives, as it does after an upgrade of PCP.
convert_archives() {
	rm -f "$rules_file"
	for meta in "$archive_dir"/*.[0-2][0-9].[0-5][0-9].meta* "$archive_dir"/*.[0-2][0-9].[0-5][0-9]-*.meta*; do
		[ ! -f "$meta" ] || "$rewrite" --like "$2" "$meta"
	done
	if logs_other_hosts || [ -e "$archive_dir/pmlogrewrite" ]; then
		echo "This machine has other hosts' archives or rules of its own, so the daily job gets no rules."
	elif [ -s "$1" ] && write_rules "$1" "$2"; then
		touch "$PCP_LOG_DIR/pmlogger/.NeedRewrite"
		echo "The next pmlogger_daily converts older archives, by $rules_file."
		grep -q '^# needs pmtally-rewrite' "$rules_file" || return 0
		echo "Rules cannot renumber the instances of some events."
	fi
	echo "To convert older archives, run: pmtally-rewrite $archive_dir"
}

# save_layout FILE leaves the file as it was if no agent answers.
save_layout() {
	"$rewrite" --layout >"$1.new" 2>/dev/null && mv "$1.new" "$1" && return
	rm -f "$1.new"
	return 1
}
