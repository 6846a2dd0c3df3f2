core_sources += files(
  'arbiter.c',
  'holders.c',
  'lock.c',
  'lockwatch.c',
)
