executable('pmdatally-model', 'model_agent.c', dependencies: [model, agent])

# It finds the source tree's recipes through this link beside it.
run_command('ln', '-sfn', meson.project_source_root() / 'data', meson.current_build_dir() / 'pmtally-data', check: true)
