core_sources += files(
  'catalog.c',
  'cookbook.c',
  'data_path.c',
  'papi_table.c',
  'presets.c',
  'recipe.c',
  'resolve.c',
  'sum.c',
)
