cli_sources = files(
  'cli.c',
  'client.c',
  'client_metric.c',
  'list.c',
  'main.c',
  'reload.c',
  'signals.c',
  'snapshot.c',
  'status.c',
  'wrap.c',
)
foreach folder : ['check', 'doctor', 'release', 'report', 'samples', 'sandbox', 'stat', 'top', 'verify']
  subdir(folder)
endforeach
