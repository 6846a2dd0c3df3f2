paths = configuration_data({
  'version': meson.project_version(),
  'bin_dir': prefix / get_option('bindir'),
  'agent_dir': prefix / get_option('libexecdir') / 'pmtally',
  'admin_dir': prefix / get_option('sysconfdir') / 'pmtally',
  'data_dir': data_dir,
  # One file then serves a central logger, and outlives the package's removal. The program has no single quote.
  'rules_awk': fs.read('rewrite-rules.awk'),
  'pcp_run_dir': pcp_dirs['PCP_RUN_DIR'],
  'pcp_var_dir': pcp_dirs['PCP_VAR_DIR'],
  'pcp_pmdas_dir': pcp_dirs['PCP_PMDAS_DIR'],
})
pmda_dir = pcp_dirs['PCP_PMDAS_DIR'] / 'tally'

foreach script, folder : {'pmda/Install': pmda_dir, 'pmda/Remove': pmda_dir, 'pmtally-rewrite': get_option('bindir')}
  configure_file(input: script + '.in', output: '@BASENAME@', configuration: paths,
    install_dir: folder, install_mode: 'rwxr-xr-x')
endforeach
install_data('pmda/pmcd.sh', 'pmda/archives.sh', 'pmda/pmns', 'pmda/default.conf', install_dir: pmda_dir)
install_data('pmda/package-hook', install_dir: pmda_dir, install_mode: 'rwxr-xr-x')

configure_file(input: 'pmdatally.service.in', output: '@BASENAME@', configuration: paths,
  install_dir: pcp_dirs['PCP_SYSTEMDUNIT_DIR'])
install_data('pmtally.bash', rename: 'pmtally', install_dir: get_option('datadir') / 'bash-completion' / 'completions')

configure_file(input: 'slurm/prolog.in', output: '@BASENAME@', configuration: paths,
  install_dir: data_dir / 'slurm', install_mode: 'rwxr-xr-x')
install_data('slurm/epilog', install_dir: data_dir / 'slurm', install_mode: 'rwxr-xr-x')
