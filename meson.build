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

install_subdir('src/addcomp', install_dir: py.get_install_dir())
subdir('cyext')
