# SPDX-License-Identifier: GPL-2.0-or-later
"""What the other guest tests take for granted, checked with no code of the agent's."""


def test_perf_counts_the_instruction_loop(small_guest):
    report = small_guest.run("perf", "stat", "-x,", "-e", "instructions:u", "workload", "instructions", 100_000_000)
    assert 100_000_000 <= int(report.stderr.split(",")[0]) < 100_500_000


def test_six_pinned_events_fit_and_a_seventh_does_not(small_guest):
    *six, seventh = small_guest.run("workload", "pinned", 7, user="alice").stdout.split()
    assert [2_000_000 <= int(count) < 2_020_000 for count in six] == [True] * 6
    assert seventh == "lost"


def test_a_rival_leaves_no_counter(guest):
    guest.spawn("workload", "rival", "wait").ready()
    assert guest.run("workload", "cpu", 3, "pinned", 1).stdout == "lost\n"
