project(
  'uvtrace',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'warning_level=2', 'optimization=3', 'debug=true'],
)

if host_machine.system() != 'linux'
  error('uvtrace runs on Linux only.')
endif

fs = import('fs')
cc = meson.get_compiler('c')
private_dir = get_option('libdir') / 'uvtrace'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DUVTRACE_RELEASE="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-Wpointer-arith',
    # Handlers share one signature, and initialisers leave the rest zero on purpose.
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers',
    # GCC would clear small structs with `rep stos`, which is slow to start on every processor.
    # With this tuning it uses plain stores.
    '-mtune=skylake',
    # It would also join loads of fields that have just been stored one by one, which stalls.
    '-fno-tree-slp-vectorize',
    '-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign',
    '-mmemcpy-strategy=vector_loop:256:noalign,libcall:-1:noalign',
  ),
  language: 'c',
)

libuv = dependency('libuv', version: '>= 1.44.2', default_options: ['build_tests=false'])
libuv_headers = libuv.partial_dependency(compile_args: true, includes: true)
# What is installed loads the libuv that it was built with, even from outside the system's paths.
libuv_dir = libuv.get_variable(pkgconfig: 'libdir', default_value: get_option('prefix') / get_option('libdir'))
libuv_rpath = libuv_dir.startswith('/usr/lib') ? '' : libuv_dir
libdw = dependency('libdw')
threads = dependency('threads')
demangler = cc.find_library('stdc++') # for __cxa_demangle
cc.has_header('uthash.h', required: true)
cc.has_header_symbol('dlfcn.h', '_dl_find_object', args: '-D_GNU_SOURCE', required: true)

# What the CLI needs beside it in the build tree.
runtime_parts = []

subdir('src')
subdir('tools')
subdir('docs')
if not meson.is_subproject()
  subdir('tests')
endif
