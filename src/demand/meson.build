core_sources += files(
  'demand.c',
  'describe.c',
  'hold.c',
  'ondemand.c',
  'persist.c',
  'probe.c',
  'reader.c',
  'saved.c',
  'select.c',
  'store.c',
)
