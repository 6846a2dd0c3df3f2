core_sources += files(
  'apply.c',
  'config.c',
  'counters.c',
  'defaults.c',
  'derived.c',
  'entry.c',
  'cpu_choice.c',
  'portable.c',
  'report.c',
  'settings.c',
  'syntax.c',
  'words.c',
)
