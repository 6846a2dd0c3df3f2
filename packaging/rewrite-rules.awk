# SPDX-License-Identifier: GPL-2.0-or-later
# awk -v mode=standing|exact -f rewrite-rules.awk FROM TO
# Prints the pmlogrewrite rules that turn one layout into another. Exact rules are for the one archive that FROM
# describes. Standing rules will also meet other archives, so they delete no values and must work in one pass.

BEGIN { PARKED = 1000000 } # above every CPU number

FNR == 1 { side = side ? "to" : "from" }

$1 == "metric" {
	pmid[side, $2] = $3
	indom[side, $2] = $4
	if (side == "from")
		metrics[++n_metrics] = $2
}

$1 == "instance" {
	i = ++n_instances[side, $2]
	number[side, $2, i] = $3
	name[side, $2, i] = $4
	number_of[side, $2, $4] = $3
	is_taken[side, $2, $3] = 1
}

# pmdaperfevent numbers its metrics by position, and uses only items 0 and 1. pmdatally leaves those alone.
function is_positional(id) {
	return id ~ /\.[01]$/
}

function new_number(from, i, to, positional,    cpu, old) {
	cpu = name["from", from, i]
	old = number["from", from, i]
	if (!positional && cpu ~ /^cpu[0-9]+$/)
		return substr(cpu, 4) + 0
	if (("to", to, cpu) in number_of)
		return number_of["to", to, cpu]
	return ("to", to, old) in is_taken ? old + 2 * PARKED : old
}

# pmlogrewrite applies "1 -> 2" and "2 -> 4" one after the other, whatever their order, which puts the values of
# both instances under 4. So such instances are parked first, and reach their places in a second pass.
function indom_rules(metric, from, to,    i, old, wanted, is_chained, clauses, labels) {
	for (i = 1; i <= n_instances["from", from]; i++) {
		wanted[i] = new_number(from, i, to, is_positional(pmid["to", metric]))
		if (wanted[i] != number["from", from, i] && ("from", from, wanted[i]) in is_taken)
			is_chained = 1
	}
	if (is_chained && mode == "standing")
		print "# needs pmtally-rewrite: the instances of " metric " trade numbers"
	else
		for (i = 1; i <= n_instances["from", from]; i++) {
			old = number["from", from, i]
			if (wanted[i] == old)
				continue
			clauses = clauses sprintf(" inst %d -> %d", old, is_chained ? old + PARKED : wanted[i])
			# Labels do not follow a renumbered instance, and would describe another.
			if (old < PARKED)
				labels = labels sprintf("label instances %s %d { delete }\n", from, old)
		}
	if (from != to)
		clauses = " indom -> " to clauses
	if (clauses)
		printf "indom %s {%s }\n%s", from, clauses, labels
}

function metric_rules(metric,    key, from, to) {
	# A position means another metric under another config; a name might match the agent that we move to.
	key = is_positional(pmid["from", metric]) ? metric : pmid["from", metric]
	from = indom["from", metric]
	to = indom["to", metric]
	if (mode == "exact" && from != to && from ~ /^[0-9]/ && !n_instances["from", from]) {
		# It never had a value, and pmlogrewrite cannot renumber an instance domain that was never logged.
		print "metric " key " { delete }"
		return
	}
	if (pmid["from", metric] != pmid["to", metric])
		print "metric " key " { pmid -> " pmid["to", metric] " }"
	if (from ~ /^[0-9]/ && !is_done[from]++)
		indom_rules(metric, from, to)
}

END {
	for (m = 1; m <= n_metrics; m++)
		if (("to", metrics[m]) in pmid)
			metric_rules(metrics[m])
}
