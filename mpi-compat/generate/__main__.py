"""Writes all that follows from the tables into a build tree."""

import argparse
import sys
from pathlib import Path

import entries
import fortran
import fortran_entries
import fortran_modules
import fortran_symbols
import headers
import manual
import observed
import table


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that nothing is compiled again for it."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def write_fortran(whole: table.Table, abi: str, spec: Path, public: Path, private: Path) -> None:
    write(public / "mpif.h", fortran_modules.mpif_h(whole, abi, spec))
    write(public / "mpi_modules.f90", fortran_modules.modules(whole, abi, spec))
    write(private / "fortran.cpp", fortran_entries.source(whole, abi))
    write(private / "sentinels.hpp", fortran_symbols.sentinels_hpp(whole, abi, spec))
    write(private / "fortran_symbols.hpp", fortran_symbols.symbols_hpp(whole, abi, spec))
    if abi == "openmpi":
        write(private / "numbers.hpp", fortran_symbols.numbers_hpp(whole))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="gets include/ and share/, as installed")
    parser.add_argument("private", type=Path, help="gets the library's sources, by ABI")
    arguments = parser.parse_args()
    spec = Path(__file__).resolve().parent.parent / "spec"
    try:
        whole = table.read(spec)
    except table.TableError as error:
        sys.exit(str(error))

    write(arguments.prefix / "share/doc/onward/mpi-functions.md", manual.function_list(whole))
    for abi in table.ABIS:
        public = arguments.prefix / "include/onward/mpi" / abi
        private = arguments.private / abi
        functions = whole.functions_of(abi)
        write(public / "mpi.h", headers.mpi_h(whole, abi, spec))
        write(public / "mpi-ext.h", (spec / "mpi-ext.h").read_text())
        write(private / "symbols.h", headers.symbols_h(whole, abi))
        write(private / "entries.hpp", entries.declarations(functions))
        write(private / "observed.cpp", observed.source(functions))
        for family in {function.row.family for function in whole.functions}:
            write(private / f"{family}.cpp",
                  entries.family([each for each in functions if each.row.family == family]))
        if abi in fortran.ABIS:
            write_fortran(whole, abi, spec, public, private)


main()
