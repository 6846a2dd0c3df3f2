cli_sources += files('release.c', 'take.c')
