core_sources += files(
  'admit.c',
  'duty.c',
  'pack.c',
  'plan.c',
  'reason.c',
  'trial.c',
)
