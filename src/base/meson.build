core_sources += files(
  'array.c',
  'buf.c',
  'cpuset.c',
  'ctx.c',
  'error.c',
  'file.c',
  'map.c',
  'state_file.c',
  'suggest.c',
  'text.c',
)
