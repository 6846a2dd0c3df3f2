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

unit_tests = [
  'test_access',
  'test_agent',
  'test_agent_changes',
  'test_base',
  'test_bounds',
  'test_cache_box',
  'test_catalog',
  'test_config',
  'test_count',
  'test_energy',
  'test_job',
  'test_kernel',
  'test_machine',
  'test_pfm',
  'test_placement',
  'test_plan',
  'test_probe',
  'test_registry',
  'test_saved_holds',
  'test_demand',
  'test_demand_random',
  'test_spelling',
  'test_vendor',
]
test_env = {'PMTALLY_SOURCE': meson.project_source_root(), 'PMTALLY_DATA_PATH': meson.project_source_root() / 'data'}
if fs.exists('unit/test_formula.c')
  unit_tests += 'test_formula'
endif
foreach name : unit_tests
  test(name, executable(name, 'unit' / name + '.c', dependencies: [model, agent, cmocka]), env: test_env, timeout: 120)
endforeach

wrapped = ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup', 'asprintf', 'vasprintf']
if not meson.is_cross_build() # it takes minutes under an emulator
  test('test_allocations',
    executable('test_allocations', 'unit/test_allocations.c', dependencies: [model, agent, cmocka],
      link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped)),
    env: test_env, timeout: 300, priority: 1)
endif

subdir('workloads')
subdir('fuzz')
subdir('agents')
