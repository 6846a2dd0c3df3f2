scdoc = find_program('scdoc', native: true, required: get_option('man'))
if scdoc.found()
  pages = run_command('find', meson.current_source_dir(), '-name', '*.scd', check: true).stdout().strip().split('\n')
  foreach source : pages
    page = fs.stem(source)
    custom_target(page, input: source, output: page, capture: true,
      command: ['sh', '-c', 'exec "$0" <"$1"', scdoc, '@INPUT@'],
      install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
  endforeach
endif
