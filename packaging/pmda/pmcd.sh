# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh
# Changing what pmcd runs, for Install and Remove. PCP's pmdaproc.sh is not used: it cannot describe an agent
# that pmcd does not start, and it signals every process of the right name, which would end running sandboxes.

domain=127
unit=pmdatally.service
drop_in=$PCP_ETC_DIR/systemd/system/$unit.d/10-config.conf
state_dir=$PCP_VAR_DIR/pmtally
pmns=${PMNS_DEFAULT:-$PCP_VAR_DIR/pmns/root}

warn() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	warn "$@"
	exit 1
}

# wait_for SECONDS COMMAND...
wait_for() {
	deadline=$(($(date +%s) + $1))
	shift
	until "$@"; do
		[ "$(date +%s)" -le "$deadline" ] || return 1
		sleep 0.05
	done
}

has_systemd() {
	[ -d /run/systemd/system ]
}

value_of() {
	pmprobe -v "$1" 2>/dev/null | awk '$2 > 0 { print $3; found = 1 } END { exit !found }'
}

serves() {
	value_of "$1" >/dev/null
}

# The line of pmcd.conf for our domain, if there is one.
agent_line() {
	awk -v domain=$domain '/^[ \t]*\[/ { exit } $1 !~ /^#/ && $2 == domain' "$PCP_PMCDCONF_PATH"
}

agent_name() {
	agent_line | awk '{ print $1 }'
}

# Puts a line in our domain's place, or removes it if the line is empty. The rest of the file stays as it is.
set_agent_line() {
	target=$(realpath "$PCP_PMCDCONF_PATH")
	cp -p "$target" "$target.new" &&
		LINE=$1 awk -v domain=$domain '
			function place() { if (!placed++ && ENVIRON["LINE"] != "") print ENVIRON["LINE"] }
			/^[ \t]*\[/ { place(); in_access = 1 }
			!in_access && $1 !~ /^#/ && $2 == domain { place(); next }
			NF == 0 { blanks = blanks $0 "\n"; next }
			{ printf "%s", blanks; blanks = ""; print }
			END { place(); printf "%s", blanks }' "$target" >"$target.new" &&
		mv "$target.new" "$target"
}

# Replaces our three roots in the name space by what a file defines, or by nothing.
set_names() {
	"$PCP_SHARE_DIR/lib/lockpmns" "$pmns"
	for root in perfevent papi tally; do
		pmnsdel -n "$pmns" $root >/dev/null 2>&1
	done
	[ -z "$1" ] || pmnsadd -n "$pmns" "$1"
	result=$?
	"$PCP_SHARE_DIR/lib/unlockpmns" "$pmns"
	return $result
}

has_heard() {
	[ "$(value_of pmcd.sighups)" != "$1" ]
}

# Returns once pmcd has read its files again.
notify_pmcd() {
	heard=$(value_of pmcd.sighups) || return 0
	kill -HUP "$(value_of pmcd.pid)" && wait_for 30 has_heard "$heard"
}

restart_pmcd() {
	if has_systemd; then
		systemctl restart pmcd.service
	else
		"$PCP_RC_DIR/pmcd" restart 9<&-
	fi
	wait_for 30 serves pmcd.pid
}

# Once it has given up root, pmcd can start a privileged agent only through a pmdaroot that it has used before.
starts_agents_as_root() {
	pmcd=$(value_of pmcd.pid) || return 0
	[ "$(ps -o uid= -p "$pmcd")" -ne 0 ] || return 0
	helper=$(pgrep -P "$pmcd" -x pmdaroot) && pgrep -P "$helper" >/dev/null
}

# Has pmcd start the agent that pmcd.conf now names.
launch_agent() {
	if $needs_restart; then
		echo "Restarting pmcd, which cannot otherwise start an agent as root ..."
		restart_pmcd
	else
		notify_pmcd
	fi
}

are_gone() {
	for pid; do
		! ps -o state= -p "$pid" | grep -qv Z || return 1
	done
}

# Whichever agent has our domain is stopped, and has closed its counters on return.
stop_agent() {
	needs_restart=false
	starts_agents_as_root || needs_restart=true
	case $(agent_name) in
	tally) pids=$(value_of tally.agent.pid) ;;
	perfevent) pids=$(pgrep -x pmdaperfevent) ;;
	*) pids= ;;
	esac
	set_agent_line '' || die "cannot write $PCP_PMCDCONF_PATH"
	notify_pmcd
	if [ -f "$drop_in" ]; then
		! has_systemd || systemctl --quiet stop $unit
		systemctl --quiet disable $unit
		rm -f "$drop_in"
		rmdir "${drop_in%/*}" 2>/dev/null
		! has_systemd || systemctl daemon-reload
	fi
	# shellcheck disable=SC2086 # a list
	wait_for 5 are_gone $pids
	return 0
}

remember_previous() {
	rm -rf previous
	mkdir previous && agent_line >previous/line || exit 1
}

# Brings back the agent that Install replaced, if any.
restore_previous() {
	stop_agent
	rm -f "$state_dir/adopt"
	if [ -s previous/line ] && [ -f "$PCP_PMDAS_DIR/perfevent/pmns" ]; then
		echo "Restoring pmdaperfevent ..."
		sed "s/PERFEVENT:/$domain:/" "$PCP_PMDAS_DIR/perfevent/pmns" >previous/pmns
		set_names previous/pmns && set_agent_line "$(cat previous/line)" && launch_agent
	else
		set_names '' && notify_pmcd
	fi
}

# Both scripts take the options of PCP's own that mean something here, and run in their folder.
begin() {
	check=true
	for option; do
		case $option in
		-Q) check=false ;;
		-e | -V) ;;
		*)
			echo "Usage: ${0##*/} [-Q]    (-Q: do not list the metrics at the end)" >&2
			exit 2
			;;
		esac
	done
	[ "$(id -u)" = 0 ] || die "permission denied: only root can change pmcd's agents"
	[ -f "$PCP_PMCDCONF_PATH" ] || die "$PCP_PMCDCONF_PATH is missing: install PCP first"
	umask 022
	export PCP_DERIVED_CONFIG=
	# A sandbox's settings must not steer us to another pmcd than the one whose files we change.
	[ -z "${PMTALLY_PMCD_PID:-}" ] || die "leave the pmtally sandbox first"
	exec 9<.
	flock -n 9 || die "another Install or Remove is running"
}

report_metrics() {
	$check || return 0
	for root; do
		pmprobe -f -i "$root" 2>/dev/null | awk -v root="$root" '
			$3 !~ /^Unknown/ { metrics++ }
			END { printf "Check %s metrics: %d found\n", root, metrics }'
	done
}
