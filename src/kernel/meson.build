core_sources += files(
  'bpf.c',
  'linux.c',
)
