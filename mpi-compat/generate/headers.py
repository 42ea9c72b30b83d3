"""Writes mpi.h for one ABI."""

import re
from itertools import groupby
from pathlib import Path

from table import Constant, Function, Table

# The loader may copy one of Open MPI's predefined objects into the program, so its size is part of
# the interface, although Onward stores nothing in it.
OBJECT_SIZES = {"MPI_Comm": 512, "MPI_Datatype": 512, "MPI_Errhandler": 1024, "MPI_File": 1536,
                "MPI_Group": 256, "MPI_Info": 256, "MPI_Message": 256, "MPI_Op": 2048,
                "MPI_Request": 256, "MPI_Session": 512, "MPI_Win": 512}


def objects(table: Table, abi: str) -> dict[str, int]:
    """The exported objects whose addresses are handles, with their sizes."""
    return {constant.values[abi][1:]: OBJECT_SIZES[constant.type] for constant in table.constants
            if constant.values.get(abi, "").startswith("&")}


def _definition(constant: Constant, abi: str) -> str:
    value = constant.values[abi]
    if value == "extern":
        return f"extern {constant.type} const {constant.name};"
    if value.startswith("&"):
        value = f"(({constant.type})(void*){value})"
    elif constant.type != "int":
        value = f"(({constant.type}){value})"
    elif value.startswith("-"):
        value = f"({value})"
    return f"#define {constant.name} {value}"


def _constants(table: Table, abi: str) -> list[str]:
    lines = [f"extern struct onward_mpi_storage_{size} {name};"
             for name, size in objects(table, abi).items()]
    present = [constant for constant in table.constants if abi in constant.values]
    for section, constants in groupby(present, lambda constant: constant.section):
        lines += ["", f"/* {section} */"] + [_definition(each, abi) for each in constants]
    return lines


def _callback(callback: Function) -> str:
    result = callback.row.result if callback.row.has("returns") else "void"
    # No callback's parameter is const, whatever its direction.
    parameters = re.sub(r"\bconst (?!char)", "", callback.c_parameters(False))
    return f"typedef {result} MPI_{callback.name}({parameters});"


def _prototypes(table: Table, abi: str) -> list[str]:
    lines = []
    for family, functions in groupby(table.functions_of(abi), lambda each: each.row.family):
        lines += ["", f"/* {family.replace('_', ' ').capitalize()} */"]
        lines += [f"{function.row.result} {prefix}{name}({function.c_parameters(wide)});"
                  for function in functions for name, wide in function.c_names()
                  for prefix in ("", "P")]
    return lines


def mpi_h(table: Table, abi: str, spec: Path) -> str:
    parts = {"types": (spec / "abi" / f"{abi}.h").read_text().splitlines(),
             "callbacks": [_callback(callback) for callback in table.callbacks],
             "constants": _constants(table, abi),
             "functions": _prototypes(table, abi)}
    frame = (spec / "mpi.h.in").read_text()
    return re.sub(r"@(\w+)@", lambda found: "\n".join(parts[found[1]]), frame)


def symbols_h(table: Table, abi: str) -> str:
    lines = [f"ONWARD_MPI_SYMBOL({name}, {size})" for name, size in objects(table, abi).items()]
    return "\n".join(["// NOLINTBEGIN", *lines, "// NOLINTEND", ""])
