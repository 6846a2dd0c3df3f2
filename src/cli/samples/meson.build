cli_sources += files('labels.c', 'samples.c', 'series.c')
