core_sources += files('bind.c', 'expr.c', 'ratios.c')
