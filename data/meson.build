# PCP's tools look only in PCP's own folders, whatever our prefix is.
pcp_dirs = {
  'PCP_RUN_DIR': '/run/pcp',
  'PCP_VAR_DIR': '/var/lib/pcp',
  'PCP_PMDAS_DIR': '/var/lib/pcp/pmdas',
  'PCP_SYSCONF_DIR': '/etc/pcp',
  'PCP_SYSTEMDUNIT_DIR': '/usr/lib/systemd/system',
}
# The file that PCP's own tools would read.
pcp_conf = run_command('sh', '-c', 'printf %s "${PCP_CONF:-$PCP_DIR/etc/pcp.conf}"', check: true).stdout()
if fs.exists(pcp_conf)
  foreach line : fs.read(pcp_conf).split('\n')
    setting = line.split('=')
    if setting.length() == 2 and setting[0] in pcp_dirs and setting[1] != ''
      pcp_dirs += {setting[0]: setting[1]}
    endif
  endforeach
endif
pcp_config_dir = pcp_dirs['PCP_VAR_DIR'] / 'config'

foreach place : [
  ['recipes', data_dir / 'recipes'],
  ['grafana', data_dir / 'grafana'],
  ['prometheus', data_dir],
  ['derived', data_dir / 'derived'], # for sandboxes
  ['derived', pcp_config_dir / 'derived'],
  ['pmlogconf', pcp_config_dir / 'pmlogconf' / 'tally'],
  ['pmie', pcp_config_dir / 'pmieconf' / 'tally'],
  ['pmrep', pcp_dirs['PCP_SYSCONF_DIR'] / 'pmrep'],
]
  install_subdir(place[0], install_dir: place[1], strip_directory: true)
endforeach
install_data('perfevent.conf', 'supremm.conf', 'ratios.conf', 'schedulers.conf', 'thresholds.conf', install_dir: data_dir)

# Made when configuring, so that a program that runs in place has them whichever targets were built.
tables_dir = meson.project_build_root() / 'pmtally-built' / 'tables'
n_tables = 0
if get_option('event_tables') == ''
  run_command('rm', '-rf', tables_dir, check: true)
else
  made = run_command(import('python').find_installation(), files('../scripts/make-tables'),
    meson.project_source_root() / get_option('event_tables'), host_machine.cpu_family(), tables_dir, check: false)
  assert(made.returncode() == 0, made.stderr())
  n_tables = made.stdout().to_int()
endif
if n_tables > 0
  install_subdir(tables_dir, install_dir: data_dir)
endif
summary('Event tables', n_tables)
