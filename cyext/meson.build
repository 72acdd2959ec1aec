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
  'incremental_qr',
  'keys',
  'knot_insertion',
  'partition_search',
  'moments',
  'order_statistics',
  'partition_average',
  'rank',
  'ridge',
  'tridiagonal',
  'variance_levels',
  'windows',
]

# -O3 is repeated here because conda's CFLAGS come after meson's own, and lower it.
optimising = meson.get_compiler('c').get_supported_arguments('-O3', '-fno-math-errno', '-fno-trapping-math')
# GCC otherwise calls the small helpers from the AVX2 loops, whose processor differs, and cannot vectorise.
if meson.get_compiler('c').get_id() == 'gcc'
  optimising += '-DCYTHON_INLINE=__inline__ __attribute__((always_inline, unused))'
endif

foreach name : kernels
  py.extension_module(
    name,
    name + '.pyx',
    cython_args: directives + ['--module-name', 'addcomp._kernels.' + name],
    c_args: optimising,
    subdir: 'addcomp/_kernels',
    install: true,
  )
endforeach
