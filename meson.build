project('pmtally', 'c',
  version: '1.1.0',
  license: 'GPL-2.0-or-later',
  meson_version: '>= 0.58',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'prefix=/usr'],
)

cc = meson.get_compiler('c')
fs = import('fs')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-Wconversion', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat-security', '-Wvla',
  '-Wno-unused-parameter', # callbacks have fixed signatures
  language: 'c',
)

math = cc.find_library('m')
threads = dependency('threads')
pfm = cc.find_library('pfm', has_headers: 'perfmon/pfmlib.h')
pcp = cc.find_library('pcp', has_headers: 'pcp/pmapi.h')
pcp_pmda = cc.find_library('pcp_pmda')
json = dependency('json-c', include_type: 'system')
cap = dependency('libcap', include_type: 'system')
smartcols = dependency('smartcols', include_type: 'system')
curses = dependency('ncursesw', include_type: 'system')
cmocka = dependency('cmocka', required: get_option('tests'), include_type: 'system')

# libbpf is not linked: src/kernel/bpf.c opens it for the length of a load.
dl = cc.find_library('dl', required: false)
libbpf = dependency('libbpf', version: '>= 0.1', required: get_option('bpf'))
clang = find_program('clang', native: true, required: get_option('bpf'))
with_bpf = libbpf.found() and clang.found() and cc.has_header_symbol('linux/bpf.h', 'BPF_F_TEST_RUN_ON_CPU',
  required: get_option('bpf'))
summary('BPF (one interrupt for each CPU in a fetch)', with_bpf, bool_yn: true)

prefix = get_option('prefix')
data_dir = prefix / get_option('datadir') / 'pmtally'
build_config = configuration_data()
build_config.set_quoted('TALLY_VERSION', meson.project_version())
build_config.set_quoted('TALLY_DATA_DIR', data_dir)
build_config.set_quoted('TALLY_ADMIN_DATA_DIR', prefix / get_option('sysconfdir') / 'pmtally')
build_config.set_quoted('TALLY_AGENT_DIR', prefix / get_option('libexecdir') / 'pmtally')
if with_bpf
  build_config.set_quoted('TALLY_LIBBPF', 'libbpf.so.' + libbpf.version().split('.')[0])
endif
configure_file(output: 'build-config.h', configuration: build_config)

# Programs that run in place find the source tree's data through this link beside them.
run_command('ln', '-sfn', meson.project_source_root() / 'data', meson.project_build_root() / 'pmtally-data', check: true)

core_sources = []
foreach layer : ['base', 'kernel', 'machine', 'event', 'catalog', 'config', 'formula', 'plan', 'count', 'access', 'release', 'demand', 'job', 'agent', 'cli']
  subdir('src' / layer)
endforeach

includes = include_directories('.', 'src')
core_libraries = [pfm, json, math, threads, dl, libbpf.partial_dependency(compile_args: true)]
core = declare_dependency(
  link_with: static_library('tally', core_sources, include_directories: includes, dependencies: core_libraries),
  include_directories: includes,
  dependencies: core_libraries,
)
agent_libraries = [core, pcp_pmda, pcp, cap]
agent = declare_dependency(
  link_with: static_library('agent', agent_sources, dependencies: agent_libraries),
  dependencies: agent_libraries,
)

pmdatally = executable('pmdatally', 'src/agent/main.c', dependencies: agent,
  install: true, install_dir: get_option('libexecdir') / 'pmtally')
pmtally = executable('pmtally', cli_sources, dependencies: [core, pcp, smartcols, curses], install: true)

subdir('data')
subdir('man')
subdir('packaging')
if cmocka.found()
  subdir('tests')
  subdir('bench')
endif
