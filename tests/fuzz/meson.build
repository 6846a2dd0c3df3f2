test('test_corpus', executable('test_corpus', 'test_corpus.c', 'targets.c', report_parsers, stat_parsers, dependencies: [model, agent, cmocka]),
  env: test_env, timeout: 120)

# As scripts/fuzz configures it.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', 'libfuzzer.c', 'targets.c', report_parsers, stat_parsers,
    include_directories: test_includes, dependencies: agent, link_args: '-fsanitize=fuzzer')
endif
