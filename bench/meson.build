executable('fetcher', 'fetcher.c', include_directories: includes, dependencies: pcp)
executable('empty-agent', 'empty_agent.c', dependencies: [model, pcp_pmda, pcp])
executable('bare-reads', 'bare_reads.c', dependencies: core)
executable('fixed-work', 'fixed_work.c', dependencies: core)
executable('switcher', 'switcher.c', include_directories: includes)

counted_calls = []
foreach call : ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup']
  counted_calls += '-Wl,--wrap=' + call
endforeach
executable('in-process', 'in_process.c', dependencies: [model, agent, cmocka], link_args: counted_calls)

pcp_import = cc.find_library('pcp_import', required: false)
if pcp_import.found()
  executable('day-archive', 'day_archive.c', include_directories: includes, dependencies: [pcp_import, pcp])
endif
executable('bare-replay', 'bare_replay.c', include_directories: includes, dependencies: pcp)
