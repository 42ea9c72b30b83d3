project('finds_mpi', 'c', 'cpp', 'fortran')
# With pkg-config first, an Open MPI that the system has would win unless PKG_CONFIG_PATH is set.
foreach name, facts : {'c': ['c', 'c'], 'cxx': ['cpp', 'cpp'], 'fortran': ['fortran', 'f90']}
  executable('in_' + name, 'version.' + facts[1],
             dependencies: dependency('mpi', language: facts[0], method: 'config-tool'))
endforeach
