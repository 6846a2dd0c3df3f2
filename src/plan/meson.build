core_sources += files(
  'admit.c',
  'duty.c',
  'fit.c',
  'pack.c',
  'plan.c',
  'reason.c',
  'trial.c',
)
