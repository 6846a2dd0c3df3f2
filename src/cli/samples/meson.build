cli_sources += files('figure.c', 'jobs.c', 'labels.c', 'samples.c', 'series.c')
