core_sources += files(
  'attach.c',
  'attachments.c',
  'cgroup.c',
  'cgroupfs.c',
  'cgroups.c',
  'finder.c',
  'folder.c',
  'job.c',
  'labels.c',
  'proc.c',
  'process.c',
  'processes.c',
)
