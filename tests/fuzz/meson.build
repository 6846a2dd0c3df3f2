test('test_corpus', executable('test_corpus', 'test_corpus.c', 'targets.c', report_parsers, stat_parsers, dependencies: [model, agent, cmocka]),
  env: test_env, timeout: 120)

# As scripts/fuzz configures it. The registry is all that it needs of the agent.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', 'libfuzzer.c', 'targets.c', report_parsers, stat_parsers, meson.project_source_root() / 'src/agent/registry.c',
    include_directories: test_includes, dependencies: core, link_args: '-fsanitize=fuzzer')
endif
