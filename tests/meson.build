test_includes = include_directories('.')
model = declare_dependency(
  link_with: static_library('model', files(run_command(['sh', '-c', 'cd "$0"; find model support -name "*.c" 2>/dev/null; true', meson.current_source_dir()], check: true).stdout().split()),
    include_directories: test_includes, dependencies: [core, cmocka]),
  include_directories: test_includes,
  dependencies: core,
)

test_env = {'PMTALLY_SOURCE': meson.project_source_root(), 'PMTALLY_DATA_PATH': meson.project_source_root() / 'data'}
foreach source : run_command(['sh', '-c', 'cd "$0"; ls unit/test_*.c 2>/dev/null; true', meson.current_source_dir()], check: true).stdout().split()
  name = fs.stem(source)
  test(name, executable(name, source, dependencies: [model, agent, cmocka]), env: test_env, timeout: 120)
endforeach

foreach folder : ['workloads', 'fuzz', 'agents']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach
