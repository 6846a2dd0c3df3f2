core_sources += files(
  'attached_file.c',
  'cgroup.c',
  'cgroupfs.c',
  'cgroups.c',
  'counted_process.c',
  'finder.c',
  'folder.c',
  'job.c',
  'labels.c',
  'pid_handle.c',
  'process_list.c',
  'thread_counters.c',
)
