cli_sources += files('layout.c', 'sandbox.c', 'supervisor.c', 'tree.c')
