core_sources += files(
  'access.c',
  'cache.c',
  'directory.c',
)
