"""Writes mpif.h, and the source of the modules.

The modules hold only declarations, so a compiler needs their module files and no object code.
"""

import textwrap
from itertools import groupby
from pathlib import Path

import fortran
from fortran import Procedure, Sentinel
from table import Parameter, Table

NOTICE = "! Onward's MPI interface. Generated from its tables: do not edit."
TYPES = {"int": "integer", "double": "double precision", "MPI_Aint": "integer(MPI_ADDRESS_KIND)",
         "MPI_Count": "integer(MPI_COUNT_KIND)", "MPI_Offset": "integer(MPI_OFFSET_KIND)"}


def _common_blocks(sentinels: list[Sentinel]) -> list[str]:
    lines = []
    for each in sentinels:
        shape = ",".join(filter(None, ["MPI_STATUS_SIZE" * (each.type == "status"), each.shape]))
        lines += [f"{'character' if each.type == 'character' else 'integer(4)'} {each.name}"
                  + f"({shape})" * bool(shape), f"common /{each.block}/ {each.name}"]
    return lines + [f"save /{block}/" for block in dict.fromkeys(s.block for s in sentinels)]


def _classic_declarations(table: Table, abi: str, spec: Path) -> list[str]:
    """They are valid in fixed and in free form. Kinds are explicit, as options change defaults."""
    lines = []
    for name, c_type, value in fortran.constants(table, abi, spec):
        lines += [f"integer({8 if c_type == 'MPI_Offset' else 4}) {name}",
                  f"parameter ({name}={value})"]
    for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"):
        lines += [f"logical {name}", f"parameter ({name}=.false.)"]
    lines += [f"external {name}" for name, _ in fortran.predefined_callbacks()
              if not name.endswith("_C")]
    return lines + _common_blocks(fortran.sentinels(abi, spec))


def mpif_h(table: Table, abi: str, spec: Path) -> str:
    lines = _classic_declarations(table, abi, spec)
    for procedure in fortran.procedures(table, abi):
        if procedure.result and not procedure.modern:
            names = f"{procedure.stem}, P{procedure.stem}"
            lines += [f"{'real' if procedure.result == 'double' else 'integer'}(8) {names}",
                      f"external {names}"]
    return "\n".join([NOTICE, *("      " + line for line in lines), ""])


def _type(procedure: Procedure, parameter: Parameter, pointers: bool) -> str:
    kind = parameter.kind
    if kind.name in ("string", "text", "argv"):
        return "character(len=*)"
    if kind.name == "f08_status" or (kind.name == "status" and procedure.modern):
        return "type(MPI_Status)"
    if kind.null and procedure.modern:
        return f"type({kind.c})"
    if kind.name == "address" and pointers:
        return "type(c_ptr)"
    return {"logical": "logical", "status": "integer"}.get(kind.name) or TYPES[
        procedure.c_type(parameter)]


def _shape(procedure: Procedure, parameter: Parameter) -> str:
    kind = parameter.kind.name
    extents = [parameter.row_length] * bool(parameter.row_length)
    if kind == "status" and not procedure.modern:
        extents.append("MPI_STATUS_SIZE")
    if kind == "argv" and parameter.array:
        extents.append(parameter.length)
    if parameter.array or kind == "argv":
        extents.append("*")
    return f"({', '.join(extents)})" if extents else ""


def _any_buffer(name: str) -> list[str]:
    return [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"!DEC$ ATTRIBUTES NO_ARG_CHECK :: {name}",
            f"!DIR$ IGNORE_TKR {name}", f"integer :: {name}(*)"]


def _dummy(procedure: Procedure, parameter: Parameter, pointers: bool) -> list[str]:
    name = parameter.name
    if fortran.is_callback(parameter):
        return [f"procedure(MPI_{parameter.kind.name}) :: {name}" if procedure.modern
                else f"external :: {name}"]
    # A result has no intent, since a call may leave it as it is.
    intent = ", intent(in)" * (parameter.direction == "in")
    if parameter.kind.name == "buffer" and procedure.modern:
        return [f"type(*){intent}{', asynchronous' * parameter.kept} :: {name}(..)"]
    if parameter.kind.name == "buffer" or procedure.ignores(parameter):
        return _any_buffer(name)
    return [f"{_type(procedure, parameter, pointers)}{intent} :: {name}"
            + _shape(procedure, parameter)]


def _body(name: str, dummies: list[str], declarations: list[str], result: str = "",
          label: str = "") -> list[str]:
    unit = "function" if result else "subroutine"
    head = textwrap.wrap(f"{unit} {name}({', '.join(dummies)})", 120)
    head += [f'bind(C, name="{label}")'] * bool(label)
    return [" &\n".join(head), "import", "implicit none", *declarations,
            *[f"{result} :: {name}"] * bool(result), f"end {unit}"]


def _interface(procedure: Procedure, name: str, pointers: bool) -> list[str]:
    dummies = [each.name for each in procedure.parameters] + ["ierror"] * procedure.has_ierror
    lines = [line for each in procedure.parameters for line in _dummy(procedure, each, pointers)]
    if procedure.has_ierror:
        lines.append(f"integer{', optional' * procedure.modern}, intent(out) :: ierror")
    label = "" if name.startswith("P") else procedure.binding_label
    return _body(name, dummies, lines, TYPES.get(procedure.result, ""), label)


def _block(generic: str, bodies: list[list[str]]) -> list[str]:
    return [f"interface {generic}", *(line for body in bodies for line in body), "end interface"]


def _sizeof(optional: bool) -> list[str]:
    lines = ["type(*), intent(in) :: x(..)", "integer, intent(out) :: size",
             f"integer{', optional' * optional}, intent(out) :: ierror"]
    return [line for p in ("", "P") for line in _block(
        p + "MPI_Sizeof", [_body(p + "MPI_Sizeof_f08ts", ["x", "size", "ierror"], lines)])]


def _types_module(table: Table, abi: str, spec: Path) -> list[str]:
    values = {name: value for name, _, value in fortran.constants(table, abi, spec)}
    public = {values[name]: name for name in ("MPI_SOURCE", "MPI_TAG", "MPI_ERROR")}
    lines = ["type, bind(C) :: MPI_Status"]
    lines += [f"integer(4) :: {public[i]}" if i in public else f"integer(4), private :: word{i}"
              for i in range(1, values["MPI_STATUS_SIZE"] + 1)]
    lines.append("end type")
    for kind in fortran.HANDLES:
        lines += [f"type, bind(C) :: {kind.c}", "integer(4) :: MPI_VAL", "end type"]
    for operator, word in (("==", "eq"), ("/=", "ne")):
        bodies = [_body(f"onward_mpi_{kind.name}_{word}", ["a", "b"],
                        [f"type({kind.c}), intent(in) :: a, b"], "logical")
                  for kind in fortran.HANDLES]
        lines += _block(f"operator({operator})", [["elemental " + b[0], *b[1:]] for b in bodies])
    return ["module mpi_f08_types", "implicit none", *lines, "end module"]


def _module(name: str, lines: list[str]) -> list[str]:
    return [f"module {name}", "use, intrinsic :: iso_c_binding, only: c_ptr", "use mpi_f08_types",
            "implicit none", "private :: c_ptr", *lines, "end module"]


def _mpi(table: Table, abi: str, spec: Path) -> list[str]:
    lines = _classic_declarations(table, abi, spec) + _sizeof(optional=False)
    for p in ("", "P"):
        lines += _block("", [_body(p + "MPI_F_sync_reg", ["buf"], _any_buffer("buf"))])
        for procedure in fortran.procedures(table, abi):
            if procedure.modern:
                continue
            name = p + procedure.stem
            bodies = [_interface(procedure, name, pointers=False)]
            if procedure.gives_pointer:
                bodies.append(_interface(procedure, name + "_cptr", pointers=True))
            lines += _block(name * procedure.gives_pointer, bodies)
    return _module("mpi", lines)


def _callback(procedure: Procedure) -> list[str]:
    """The standard gives these no intents, and a program's procedure must match exactly."""
    dummies = [each.name for each in procedure.parameters]
    lines = [f"{'type(c_ptr), value' if p.kind.name == 'buffer' else _type(procedure, p, True)} "
             f":: {p.name}" for p in procedure.parameters]
    if procedure.function.row.has("returns"):
        dummies.append("ierror")
        lines.append("integer :: ierror")
    return _body("MPI_" + procedure.function.name, dummies, lines)


def _generic_name(procedure: Procedure) -> str:
    """Callbacks cannot tell two procedures of one generic name apart."""
    apart = procedure.large and any(map(fortran.is_callback, procedure.parameters))
    return procedure.stem + "_c" * apart


def _is_distinct(procedure: Procedure) -> bool:
    """Addresses and large counts are of one kind, so a form that widens only those adds nothing."""
    return not procedure.wide or procedure.takes("count", "displacement")


def _mpi_f08(table: Table, abi: str, spec: Path) -> list[str]:
    lines = []
    for name, c_type, value in fortran.constants(table, abi, spec):
        lines.append(f"{TYPES[c_type]}, parameter :: {name} = {value}" if c_type in TYPES else
                     f"type({c_type}), parameter :: {name} = {c_type}({value})")
    lines += [f"logical, parameter :: MPI_{name} = .true."
              for name in ("SUBARRAYS_SUPPORTED", "ASYNC_PROTECTS_NONBLOCKING")]
    lines += [f"{each.type.replace('status', 'type(MPI_Status)')}, target, "
              f'bind(C, name="{each.symbol}") :: &\n{each.name}'
              + f"({each.shape})" * bool(each.shape)
              for each in fortran.sentinels(abi, spec)]

    callbacks = [Procedure(each, modern=True) for each in table.callbacks]
    callbacks = [each for each in callbacks
                 if not each.function.row.has("c_only") and not each.takes("state32")]
    lines += ["abstract interface", *(line for each in callbacks for line in _callback(each)),
              "end interface"]
    lines += [f"procedure(MPI_{kind}) :: {name}" for name, kind in fortran.predefined_callbacks()
              if any(each.function.name == kind for each in callbacks)]

    lines += _sizeof(optional=True)
    modern = [each for each in fortran.procedures(table, abi) if each.modern and _is_distinct(each)]
    for p in ("", "P"):
        lines += _block(p + "MPI_F_sync_reg", [
            _body(p + "MPI_F_sync_reg_f08ts", ["buf"], ["type(*), asynchronous :: buf(..)"])])
        for name, group in groupby(sorted(modern, key=_generic_name), _generic_name):
            lines += _block(p + name, [
                _interface(each, p + each.specific(each.takes("buffer")), pointers=True)
                for each in group])
    return _module("mpi_f08", lines)


def modules(table: Table, abi: str, spec: Path) -> str:
    parts = (_types_module, _mpi, _mpi_f08)
    return "\n".join([NOTICE, *(line for part in parts for line in part(table, abi, spec)), ""])
