cli_sources += files('config.c', 'doctor.c', 'machine.c', 'service.c')
