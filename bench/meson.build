executable('fetcher', 'fetcher.c', include_directories: includes, dependencies: pcp)
executable('empty-agent', 'empty_agent.c', dependencies: [pcp_pmda, pcp])
executable('bare-reads', 'bare_reads.c', dependencies: core)
executable('fixed-work', 'fixed_work.c', include_directories: includes)
