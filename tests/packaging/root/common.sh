# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# For the checks that run inside a clean root.
set -euo pipefail
trap 'echo "FAILED: $BASH_COMMAND (${BASH_SOURCE[0]##*/}:$LINENO)" >&2' ERR
set -E

faults=perfevent.hwcounters.perf__PAGE_FAULTS.value

clone() {
	git clone --quiet file:///shared/pmtally.git /root/pmtally
	cd /root/pmtally
}

eventually() {
	local deadline=$((SECONDS + 120))
	until "$@" &>/dev/null; do
		((SECONDS < deadline)) || return
		sleep 0.2
	done
}

# The sum over a metric's instances. Fails if it has no value.
total() {
	pmprobe -v "$1" | awk '$2 < 1 { exit 1 } { for (i = 3; i <= NF; i++) sum += $i; printf "%.0f\n", sum }'
}

no() {
	! "$@" &>/dev/null
}

# Starting a program takes some dozens of faults.
counts_page_faults() {
	local before after
	eventually total "$1"
	before=$(total "$1")
	for _ in {1..100}; do /bin/true; done
	after=$(total "$1")
	echo "$1 went from $before to $after"
	((after - before >= 1000))
}

# A site that has tuned its config and runs pmdaperfevent, put in place by that agent's own Install.
start_with_pmdaperfevent() {
	printf '[perf]\nperf::PAGE-FAULTS\nperf::CPU-CLOCK 1\n' >/etc/pcp/perfevent/perfevent.conf
	if [[ ! -d /run/systemd/system ]]; then
		ip link set lo up
		/etc/init.d/pmcd start
	fi
	(cd /var/lib/pcp/pmdas/perfevent && ./Install </dev/null >/dev/null)
	counts_page_faults $faults
	cp /etc/pcp/pmcd/pmcd.conf /root/pmcd.conf
}

pmtally_serves() {
	eventually total tally.agent.pid
	no pgrep -x pmdaperfevent
	counts_page_faults $faults
	pmstore papi.control.enable page_faults
	counts_page_faults papi.system.page_faults
	pmtally status
}

pmdaperfevent_is_back() {
	cmp /etc/pcp/pmcd/pmcd.conf /root/pmcd.conf
	no pgrep -x pmdatally
	no pminfo tally.agent
	counts_page_faults $faults
}
