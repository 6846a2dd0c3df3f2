cli_sources += files('canvas.c', 'figure.c', 'frame.c', 'heat.c', 'jobs.c', 'json.c', 'terminal.c', 'top.c', 'view.c')
