# rattler-build build --recipe packaging/conda --channel conda-forge
#
# Onward goes in $CONDA_PREFIX/opt/onward, so that it can share an environment with the MPI that
# other packages depend on. Source its share/onward/env.sh to run those packages on it.
# With libpmix-devel among the host requirements, PMIx launchers can start its programs too, and
# with libfabric-devel it has the ofi transport.
package:
  name: onward
  version: 0.2.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    - cmake --preset release -B build/conda $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=$PREFIX/opt/onward
    - cmake --build build/conda --parallel $CPU_COUNT
    - cmake --install build/conda

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - sysroot_${{ target_platform }} >=2.34
    - cmake >=3.22
    - ninja
    - pkg-config
    - python >=3.9
  host:
    - asio
    - cli11
    - elfutils
    - fmt
    - libhwloc
    - libiconv
    - libsodium
    - liburing
    - nlohmann_json
    - rdma-core

tests:
  - script:
      - $PREFIX/opt/onward/bin/mpiexec -n 2 $PREFIX/opt/onward/bin/onward doctor --paths

about:
  summary: A message-passing runtime that runs MPI programs unchanged
  license: MIT
  license_file: LICENSE
