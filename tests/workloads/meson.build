# Sanitizers would add page faults and instructions to what must be known exactly.
unsanitized = ['b_sanitize=none']
workload = executable('workload', 'workload.c', 'pinned.c', dependencies: threads, override_options: unsanitized)
test_client = executable('client', 'client.c', dependencies: [pcp, json], override_options: unsanitized)
executable('guest-server', 'guest_server.c', override_options: unsanitized)
executable('brief-jobs', 'brief_jobs.c', override_options: unsanitized)
