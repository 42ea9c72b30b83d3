# Spack is not installed where the project's type checker runs.
# mypy: ignore-errors
from pathlib import Path

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import EnvironmentModifications, depends_on, license, provides, requires, version


class Onward(CMakePackage):
    """A message-passing runtime that runs MPI programs unchanged."""

    # It builds the checkout that this file is in.
    git = Path(__file__).resolve().parents[5].as_uri()
    version("main", branch="main")

    license("MIT")
    provides("mpi@:5.0")
    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("python@3.9:", type="build")
    depends_on("asio")
    depends_on("cli11")
    depends_on("elfutils")
    depends_on("fmt@9:")
    depends_on("hwloc@2.1:")
    depends_on("iconv")
    depends_on("libsodium")
    depends_on("liburing@2.3:")
    depends_on("nlohmann-json")
    depends_on("pmix@4:")
    depends_on("rdma-core")
    depends_on("libfabric")

    def cmake_args(self) -> list:
        return [self.define("BUILD_TESTING", False)]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.prepend_path("LD_AUDIT", self.prefix.lib.onward.join("redirect.so"))
        env.prepend_path("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=4096")
        env.set("SLURM_MPI_TYPE", "pmi2")
        for wrapper in ("mpicc", "mpicxx", "mpif77", "mpif90"):
            env.set(wrapper.upper(), self.prefix.bin.join(wrapper))

    def setup_dependent_package(self, module: object, dependent_spec: object) -> None:
        self.spec.mpicc = self.prefix.bin.mpicc
        self.spec.mpicxx = self.prefix.bin.mpicxx
        self.spec.mpifc = self.prefix.bin.mpifort
        self.spec.mpif77 = self.prefix.bin.mpif77
