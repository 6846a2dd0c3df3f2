cli_sources += files('check.c', 'json.c', 'plan.c', 'table.c')
