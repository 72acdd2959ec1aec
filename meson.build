project(
  'addcomp',
  'c',
  'cython',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.3',
  default_options: ['buildtype=release'],
)

py = import('python').find_installation(pure: false)

# Meson excludes only exact paths, so list the cache folder of every sub-package.
caches = run_command(
  py,
  '-c',
  'import os; os.chdir("src/addcomp"); print(*(os.path.join(d, "__pycache__") for d, _, _ in os.walk(".")))',
  check: true,
).stdout().split()

install_subdir('src/addcomp', install_dir: py.get_install_dir(), exclude_directories: caches)
# The R package and the embedded R convert values with the same code.
foreach part : ['', '-classes', '-families', '-knots']
  py.install_sources('rbridge/R/convert' + part + '.R', subdir: 'addcomp/r')
endforeach
subdir('cyext')
