# spack repo add packaging/spack_repo/onward && spack install onward
repo:
  namespace: onward
  api: v2.0
