# SPDX-License-Identifier: GPL-2.0-or-later
# Reads the layout of an archive, then the one wanted, and prints pmlogrewrite rules for that archive alone.
#
# pmlogrewrite does not notice when two metrics or instance domains get one number, and it applies "1 -> 2" and
# "2 -> 4" one after the other. Either mixes up values for good. So nothing is moved to a number that the archive
# uses: what is in the way is parked on a free one, and a second pass finishes the job.

BEGIN { PARKED = 1000000 } # above every CPU number

FNR == 1 { side = side ? "to" : "from" }

$1 == "metric" {
	pmid[side, $2] = $3
	indom[side, $2] = $4
	is_used[side, $3] = is_used[side, $4] = 1
	if (side == "from" && $2 ~ /^perfevent\./)
		metrics[++n_metrics] = $2
}

$1 == "instance" && !((side, $2, $3) in is_taken) {
	i = ++n_instances[side, $2]
	number[side, $2, i] = $3
	name[side, $2, i] = $4
	number_of[side, $2, $4] = $3
	is_taken[side, $2, $3] = 1
	if ($4 != "cpu" $3)
		is_by_position[side, $2] = 1
}

# A free PMID or instance domain. It follows from the old one, so that archives that agreed still do.
function park(id,    part, n, step, spot) {
	n = split(id, part, ".")
	do {
		step++
		spot = n == 3 ? part[1] "." part[2] "." (1024 - 2 * step + part[3] % 2) : part[1] "." (part[2] % 65536 + 65536 * step)
	} while (("from", spot) in is_used || ("to", spot) in is_used || spot in is_parking)
	is_parking[spot] = 1
	return spot
}

# Where an identifier goes in this pass. Nothing is wanted of a metric that the other side lacks.
function next_id(id, wanted) {
	if (id == wanted || id !~ /^[0-9]/)
		return id
	if (wanted != "" && !(("from", wanted) in is_used))
		return wanted
	return ("to", id) in is_used ? park(id) : id
}

function wanted_number(metric, from, i,    cpu, old, to) {
	cpu = name["from", from, i]
	old = number["from", from, i]
	to = indom["to", metric]
	# The items 0 and 1 come from pmdaperfevent, which numbers instances by position.
	if (pmid["to", metric] !~ /(^|\.[01])$/ && !(("to", to) in is_by_position) && cpu ~ /^cpu[0-9]+$/)
		return substr(cpu, 4) + 0
	if (("to", to, cpu) in number_of)
		return number_of["to", to, cpu]
	return ("to", to, old) in is_taken ? old + 2 * PARKED : old
}

function indom_rules(metric, from, to,    i, old, wanted, must_park, clauses, labels) {
	for (i = 1; i <= n_instances["from", from]; i++) {
		wanted[i] = wanted_number(metric, from, i)
		if (wanted[i] != number["from", from, i] && ("from", from, wanted[i]) in is_taken)
			must_park = 1
	}
	for (i = 1; i <= n_instances["from", from]; i++) {
		old = number["from", from, i]
		if (wanted[i] == old)
			continue
		clauses = clauses sprintf(" inst %d -> %d", old, must_park ? old + PARKED : wanted[i])
		# Labels do not follow a renumbered instance, and would describe another.
		if (old < PARKED)
			labels = labels sprintf("label instances %s %d { delete }\n", from, old)
	}
	if (from != to)
		clauses = " indom -> " to clauses
	if (clauses)
		printf "indom %s {%s }\n%s", from, clauses, labels
}

# Identifiers are compared as text: as numbers, 127.1 would equal 127.10.
function metric_rules(metric,    from, to, id) {
	from = indom["from", metric] ""
	to = indom["to", metric] ""
	if (from ~ /^[0-9]/ && !n_instances["from", from] && from != to && (to != "" || ("to", from) in is_used)) {
		# It never had a value, and pmlogrewrite cannot renumber an instance domain that was never logged.
		print "metric " metric " { delete }"
		return
	}
	id = next_id(pmid["from", metric] "", pmid["to", metric] "")
	if (id != pmid["from", metric] "")
		print "metric " metric " { pmid -> " id " }"
	if (from ~ /^[0-9]/ && !is_done[from]++)
		indom_rules(metric, from, next_id(from, to))
}

END {
	for (m = 1; m <= n_metrics; m++)
		metric_rules(metrics[m])
}
