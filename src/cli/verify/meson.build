cli_sources += files('flops.c', 'kernels.c', 'measure.c', 'report.c', 'verify.c')
