"""What the tables mean in Fortran: its procedures, their symbols, its constants and sentinels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from kinds import KINDS
from table import Constant, Function, Parameter, Table

# The standard ABI has no Fortran.
ABIS = ("mpich", "openmpi")
HANDLES = [kind for kind in KINDS.values() if kind.null]


@dataclass(frozen=True)
class Procedure:
    """One specific procedure: of mpi_f08 if `modern`, or else of mpif.h and the mpi module."""

    function: Function
    modern: bool
    wide: bool = False

    @property
    def stem(self) -> str:
        return self.function.c_names()[0][0].removesuffix("_c")

    @property
    def large(self) -> bool:
        return self.wide or self.function.name.endswith("_c")

    @property
    def parameters(self) -> list[Parameter]:
        """Without ierror. Fortran passes no command line."""
        all_ = self.function.parameters
        hidden = ("argc", "argv") if any(each.name == "argc" for each in all_) else ()
        return [each for each in all_ if each.name not in hidden]

    @property
    def has_ierror(self) -> bool:
        return not self.function.row.has("returns")

    @property
    def result(self) -> str:
        """Its C type, or nothing for a subroutine."""
        return "" if self.function.row.result == "int" else self.function.row.result

    def takes(self, *kinds: str) -> bool:
        return any(parameter.kind.name in kinds for parameter in self.parameters)

    def c_type(self, parameter: Parameter) -> str:
        """Of one value. What MPI 1 had in place of addresses was a default INTEGER."""
        kind = parameter.kind
        if kind.name in ("attribute32", "state32") or kind.null:
            return "int"
        if kind.name == "aint" and self.function.row.has("removed"):
            return "int"
        if kind.name in ("attribute", "state", "address"):
            return "MPI_Aint"
        return kind.wide if self.wide and kind.wide else kind.c.replace("MPI_Fint", "int")

    def ignores(self, parameter: Parameter) -> bool:
        """Before mpi_f08, a detached buffer's address had nowhere to go."""
        return parameter.name == "buffer_addr" and not self.modern

    @property
    def gives_pointer(self) -> bool:
        """The mpi module has a second form of it, with a TYPE(C_PTR)."""
        return any(each.kind.name == "address" and not self.ignores(each)
                   for each in self.parameters)

    @property
    def binding_label(self) -> str:
        """Of the BIND(C) entry through which Onward's own mpi_f08 calls it, if MPI keeps a buffer.
        To any other procedure gfortran passes a section of components, a%x, as a passing copy."""
        keeps = self.modern and any(each.kept for each in self.parameters)
        return f"onward_{self.specific(descriptors=True).lower()}" if keeps else ""

    def specific(self, descriptors: bool) -> str:
        if not self.modern:
            return self.stem
        return f"{self.stem}{'_c' * self.large}_f08{'ts' * descriptors}"

    def symbols(self, abi: str, descriptors: bool = False) -> list[str]:
        if not self.modern:
            names = [self.stem] + [self.stem + "_cptr"] * self.gives_pointer
            return [each for name in names for each in spellings("P" + name) + spellings(name)]
        if self.takes("buffer") and not descriptors and (abi == "mpich" or self.large):
            return []
        names = [self.specific(descriptors).lower() + "_"]
        if abi == "mpich" and self.large:  # As it was called before MPICH 4.2.
            names.append(f"{self.stem.lower()}_f08{'ts' * descriptors}_large_")
        profiled = ["p" + names[0]]
        if abi == "mpich":
            profiled += [re.sub(r"^mpi(x?)", r"pmpi\1r", name) for name in names]
        return profiled + names


def spellings(name: str) -> list[str]:
    """What the various compilers call an external procedure."""
    return [name.lower() + "_", name.lower() + "__", name.lower(), name.upper()]


def is_callback(parameter: Parameter) -> bool:
    return parameter.kind.name not in KINDS


def _in_fortran(parameter: Parameter) -> Parameter:
    """C has no type for a LOGICAL of any size, so it takes one as a buffer."""
    is_logical = parameter.name in ("logical_true", "logical_false")
    return replace(parameter, kind=KINDS["logical"]) if is_logical else parameter


def procedures(table: Table, abi: str) -> Iterator[Procedure]:
    for function in table.functions_of(abi):
        if function.row.has("c_only"):
            continue
        function = replace(function, parameters=tuple(map(_in_fortran, function.parameters)))
        classic = Procedure(function, modern=False)
        if not classic.large:
            yield classic
        if not function.row.has("removed") and not classic.takes("attribute32", "state32"):
            yield Procedure(function, modern=True)
            if function.widens:
                yield Procedure(function, modern=True, wide=True)


def handle_numbers(table: Table, c_type: str) -> dict[str, int]:
    """Open MPI's, by exported object. Those that it has not numbered follow the others."""
    handles = [each for each in table.constants if each.type == c_type and "openmpi" in each.values]
    numbers = {each.values["openmpi"]: each.number for each in handles if each.number is not None}
    unused = count(max(numbers.values(), default=-1) + 1)
    for each in handles:
        if each.values["openmpi"] not in numbers:
            numbers[each.values["openmpi"]] = next(unused)
    return numbers


def _value(constant: Constant, table: Table, abi: str) -> int:
    cell = constant.values[abi]
    if cell.startswith("&"):
        return handle_numbers(table, constant.type)[cell]
    value = int(cell, 0)
    if constant.name.startswith("MPI_MAX_"):  # There is no terminator.
        return value - 1
    if abi == "mpich" and constant.section == "Attribute keys" and "INVALID" not in constant.name:
        return value + 1
    return value - 2**32 if value >= 2**31 else value


def constants(table: Table, abi: str, spec: Path) -> Iterator[tuple[str, str, int]]:
    """Each name, with its C type and its Fortran value."""
    header = (spec / "abi" / f"{abi}.h").read_text()
    for name, number in re.findall(r"#define (MPI_(?:SUB)?VERSION) (\d+)", header):
        yield name, "int", int(number)
    yield "MPI_INTEGER_KIND", "int", 4
    for name in ("ADDRESS", "COUNT", "OFFSET"):
        yield f"MPI_{name}_KIND", "int", 8
    types = ["int", "MPI_Offset"] + [kind.c for kind in HANDLES]
    for each in table.constants:
        if abi not in each.values or each.type not in types or each.name.startswith("MPI_T_"):
            continue
        value = _value(each, table, abi)
        is_index = each.name in ("MPI_F_SOURCE", "MPI_F_TAG", "MPI_F_ERROR")
        yield each.name.replace("MPI_F_", "MPI_"), each.type, value + is_index


def status_size(table: Table, abi: str) -> int:
    return next(int(c.values[abi]) for c in table.constants if c.name == "MPI_F_STATUS_SIZE")


@dataclass(frozen=True)
class Sentinel:
    name: str
    type: str
    shape: str
    block: str
    # The symbol in mpi_f08, which may be the block's.
    symbol: str


def sentinels(abi: str, spec: Path) -> list[Sentinel]:
    found = []
    for line in (spec / "sentinels.txt").read_text().splitlines():
        if words := line.partition("#")[0].split():
            block, _, symbol = words[3 + ABIS.index(abi)].partition("/")
            found.append(Sentinel(words[0], words[1], words[2].strip("-"), block,
                                  symbol or block + "_"))
    return found


def predefined_callbacks() -> Iterator[tuple[str, str]]:
    """Each name, with its type in spec/callbacks.txt."""
    for owner in ("", "Comm_", "Type_", "Win_"):
        copy, delete = (f"{owner}{verb}_attr_function" if owner else f"{verb.title()}_function"
                        for verb in ("copy", "delete"))
        yield f"MPI_{owner.upper()}DUP_FN", copy
        yield f"MPI_{owner.upper()}NULL_COPY_FN", copy
        yield f"MPI_{owner.upper()}NULL_DELETE_FN", delete
    yield "MPI_CONVERSION_FN_NULL", "Datarep_conversion_function"
    yield "MPI_CONVERSION_FN_NULL_C", "Datarep_conversion_function_c"
