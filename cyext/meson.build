checked = get_option('boundscheck') ? 'True' : 'False'
directives = [
  '-I' + meson.current_source_dir(),
  '-Xboundscheck=' + checked,
  '-Xinitializedcheck=' + checked,
  '-Xwraparound=False',
  '-Xcdivision=True',
]

kernels = [
  'cells',
  'conjugate_gradients',
  'diagonalise',
  'incremental_qr',
  'knot_insertion',
  'partition_search',
  'moments',
  'order_statistics',
  'partition_average',
  'rank',
]

foreach name : kernels
  py.extension_module(
    name,
    name + '.pyx',
    cython_args: directives + ['--module-name', 'addcomp._kernels.' + name],
    c_args: meson.get_compiler('c').get_supported_arguments('-fno-math-errno', '-fno-trapping-math'),
    subdir: 'addcomp/_kernels',
    install: true,
  )
endforeach
