core_sources += files(
  'capture.c',
  'dir.c',
  'identity.c',
  'machine.c',
  'pmu.c',
  'topology.c',
)
