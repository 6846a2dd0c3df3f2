test_includes = include_directories('.')
model_sources = files(
  'model/calls.c',
  'model/model.c',
  'model/schedule.c',
  'support/modelled.c',
  'support/naming.c',
  'support/served.c',
  'support/server.c',
  'support/demanding.c',
  'support/unit.c',
)
model = declare_dependency(
  link_with: static_library('model', model_sources, include_directories: test_includes, dependencies: [core, cmocka]),
  include_directories: test_includes,
  dependencies: core,
)

test_env = {'PMTALLY_SOURCE': meson.project_source_root(), 'PMTALLY_DATA_PATH': meson.project_source_root() / 'data'}
wrapped = ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup', 'asprintf', 'vasprintf']
link_args = {'test_allocations': ['-Wl,--wrap=' + ',--wrap='.join(wrapped)]}
unit_sources = run_command('find', meson.current_source_dir() / 'unit', '-name', 'test_*.c', check: true).stdout()
foreach source : unit_sources.strip().split('\n')
  name = fs.stem(source)
  if name != 'test_allocations' or not meson.is_cross_build() # that takes minutes under an emulator
    test(name, executable(name, 'unit' / name + '.c', dependencies: [model, agent, cmocka], link_args: link_args.get(name, [])),
      env: test_env, timeout: 120)
  endif
endforeach

subdir('workloads')
subdir('fuzz')
subdir('agents')
