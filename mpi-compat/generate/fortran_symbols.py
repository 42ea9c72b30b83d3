"""Writes what Fortran programs link with besides MPI's functions, in C++."""

from collections.abc import Iterator
from pathlib import Path

import fortran
from table import Table


def _file(lines: list[str]) -> str:
    return "\n".join(["#pragma once", "", "// NOLINTBEGIN", *lines, "// NOLINTEND", ""])


def numbers_hpp(table: Table) -> str:
    """Open MPI's predefined handles of each type, each at the place of its number."""
    lines = ["template <class Handle> struct predefined;"]
    for kind in fortran.HANDLES:
        objects = {n: each for each, n in fortran.handle_numbers(table, kind.c).items()}
        cells = ", ".join(objects.get(number, "nullptr") for number in range(max(objects) + 1))
        lines.append(f"template <> struct predefined<{kind.c}> {{ "
                     f"static constexpr const void* objects[] = {{{cells}}}; }};")
    return _file(["namespace onward::mpi::abi {", *lines, "}"])


def _layout(table: Table, abi: str, spec: Path) -> tuple[dict[str, int], dict[str, list[str]]]:
    """The size of each exported object, and the addresses of each sentinel."""
    sizes: dict[str, int] = {}
    addresses = {}
    bytes_of = {"integer": 4, "character": 1, "status": 4 * fortran.status_size(table, abi)}
    for each in fortran.sentinels(abi, spec):
        symbols = dict.fromkeys([each.block + "_", each.symbol])
        addresses[each.name] = [f"{symbol} + {sizes.get(symbol, 0)}" for symbol in symbols]
        sizes |= {symbol: sizes.get(symbol, 0) + bytes_of[each.type] for symbol in symbols}
    return sizes, addresses


def sentinels_hpp(table: Table, abi: str, spec: Path) -> str:
    sizes, addresses = _layout(table, abi, spec)
    # A program defines these too, and the loader picks one copy. So they must stay visible.
    lines = [f'extern "C" ONWARD_API char {symbol}[{size}];' for symbol, size in sizes.items()]
    lines.append("namespace onward::mpi::fortran {")
    for name, places in addresses.items():
        test = " || ".join(f"address == {place}" for place in places)
        lines.append(f"inline bool is{name[3:].lower()}(const void* address) {{ return {test}; }}")
    return _file(lines + ["}"])


def _comparisons(abi: str) -> Iterator[tuple[str, str]]:
    for kind in fortran.HANDLES:
        name = kind.name
        for target, short, long in (("handles_equal", "eq", "eq"), ("handles_differ", "ne", "neq")):
            yield f"onward_mpi_{name}_{short}_", target
            if abi == "mpich":
                yield f"__mpi_constants_MOD_{name}{long}", target
                for form in (long, f"f08_{long}_f", f"f_{long}_f08"):
                    yield f"__mpi_f08_types_MOD_mpi_{name}_{form}", target
            else:  # The module's name changed in version 5.
                for module in ("mpi_f08_types", "mpi_types"):
                    yield f"__{module}_MOD_ompi_{name}_op_{short}", target


def _sizes(abi: str) -> Iterator[tuple[str, str]]:
    """The specific procedures of MPI_Sizeof."""
    sizes = {"character": 1, "logical": 4} | {f"int{bits}": bits // 8 for bits in (8, 16, 32, 64)}
    for bits in (16, 32, 64, 128):
        sizes |= {f"real{bits}": bits // 8, f"complex{bits}": bits // 4}
    if abi == "openmpi":
        ranks = ["scalar"] + [f"r{rank}" for rank in range(1, 16)]
        names = {f"{p}mpi_sizeof_{name}_{rank}_": size
                 for name, size in sizes.items() for rank in ranks for p in ("", "p")}
    else:
        names = {f"__mpi_f08_types_MOD_mpi_sizeof_{'x' * name[-1].isdigit()}{name}": size
                 for name, size in sizes.items()}
        short = {"ch": 1, "cx": 8, "d": 8, "i": 4, "l": 4, "r": 4, "ch1": 1, "cx8": 8, "cx16": 16,
                 "i1": 1, "i2": 2, "i4": 4, "i8": 8, "l4": 4, "r4": 4, "r8": 8}
        names |= {f"__mpi_sizeofs_MOD_mpi_sizeof_{name}{vector}": size
                  for name, size in short.items() for vector in ("", "v")}
    for name, size in names.items():
        yield name, f"size_is_{size}"


def _callbacks() -> Iterator[tuple[str, str]]:
    for name, _ in fortran.predefined_callbacks():
        target = ("copy_integer_attribute" if name == "MPI_DUP_FN" else
                  "copy_attribute" if "DUP" in name else
                  "copy_no_attribute" if "COPY" in name else
                  "delete_no_attribute" if "DELETE" in name else "convert_nothing")
        for symbol in fortran.spellings(name) + [f"__mpi_f08_callbacks_MOD_{name.lower()}"]:
            yield symbol, target


def _type_tables(table: Table, abi: str) -> Iterator[str]:
    """gfortran needs one to pass a value of the type as CLASS(*)."""
    types = {kind.c: 1 for kind in fortran.HANDLES}
    types["MPI_Status"] = fortran.status_size(table, abi)
    for module in ["mpi_f08_types", "mpi_constants" if abi == "mpich" else "mpi_types"]:
        for name, integers in types.items():
            unique = f"{module}_{name.capitalize()}"
            yield (f"ONWARD_API extern const type_table __{module}_MOD___vtab_{unique} = "
                   f'type_table_of<{integers}>("{unique}");')


def symbols_hpp(table: Table, abi: str, spec: Path) -> str:
    """For the end of src/fortran/symbols.cpp."""
    sizes, addresses = _layout(table, abi, spec)
    lines = [f"alignas(16) ONWARD_API char {symbol}[{size}];" for symbol, size in sizes.items()]
    for name in ("STATUS_IGNORE", "STATUSES_IGNORE"):
        places = addresses["MPI_" + name]
        lines += [f"ONWARD_API extern MPI_Fint* const MPI_F_{name} = (MPI_Fint*)({places[0]});",
                  f"ONWARD_API extern MPI_F08_status* const MPI_F08_{name} = "
                  f"(MPI_F08_status*)({places[-1]});"]
    aliases = [*_comparisons(abi), *_sizes(abi), *_callbacks()]
    aliases += [(p + "mpi_sizeof_f08ts_", "size_of_element") for p in ("", "p")]
    aliases += [(symbol, "do_nothing") for p in ("", "p") for symbol in [
        *fortran.spellings(p + "mpi_f_sync_reg"), p + "mpi_f_sync_reg_f08_",
        p + "mpi_f_sync_reg_f08ts_"]]
    if abi == "mpich":
        aliases += [("mpirinitf_", "do_nothing"), ("pmpir_f_sync_reg_f08ts_", "do_nothing")]
    else:  # Programs built for older versions import these in place of parameters.
        handles = [kind.c for kind in fortran.HANDLES]
        lines += [f"ONWARD_API extern const int ompi_f08_{name.lower()} = {value};"
                  for name, c_type, value in fortran.constants(table, abi, spec)
                  if c_type in handles]
    lines += [f"ONWARD_EXPORT_AS({symbol}, {target})" for symbol, target in aliases]
    return _file(['extern "C" {', *lines, *_type_tables(table, abi), "}"])
