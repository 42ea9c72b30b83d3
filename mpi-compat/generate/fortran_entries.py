"""Writes the procedures that Fortran programs call, in C++. src/fortran has their conversions."""

from itertools import dropwhile
from typing import Optional

from entries import RETURN_ADDRESS
from fortran import Procedure, is_callback, procedures
from table import Parameter, Table, TableError

STRINGS = ("string", "text", "argv")
NUMBERS = ("int", "MPI_Aint", "MPI_Count", "MPI_Offset", "double")
# An object of these kinds remembers the language of its callbacks. Other callbacks get a bridge.
REMEMBERING = ("op", "errhandler", "keyval")


def _declaration(procedure: Procedure, parameter: Parameter, descriptors: bool) -> str:
    kind = parameter.kind.name
    if is_callback(parameter):
        return f"procedure {parameter.name}"
    if kind == "buffer":
        return f"{'const void' if descriptors else 'void'}* {parameter.name}"
    if kind in STRINGS:
        return f"char* {parameter.name}"
    c_type = "int" if kind.endswith("status") else procedure.c_type(parameter)
    if c_type not in NUMBERS:
        raise TableError(f"Fortran has no {kind}: mark {procedure.stem} c_only, or teach "
                         "generate/fortran*.py the kind")
    return f"{c_type}* {parameter.name}"


def _signature(procedure: Procedure, descriptors: bool) -> str:
    declared = [_declaration(procedure, each, descriptors) for each in procedure.parameters]
    lengths = [f"int {p.name}_length" for p in procedure.parameters if p.kind.name in STRINGS]
    return ", ".join(declared + ["int* ierror"] * procedure.has_ierror + lengths)


def _length(procedure: Procedure, parameter: Parameter) -> str:
    """How many elements of an array may be read."""
    length = parameter.length or "1"
    if length in ("peers", "indegree", "outdegree"):
        length = f"{length}_of(*comm)"
    elif any(each.name == length for each in procedure.parameters):
        length = "*" + length
    if parameter.name == "sendtypes":
        return f"is_in_place(sendbuf) ? 0 : {length}"
    if procedure.takes("argv"):
        return f"is_root(*comm, *root) ? {length} : 0"
    return length


def _handle(procedure: Procedure, parameter: Parameter, abi: str) -> str:
    kind, name = parameter.kind, parameter.name
    if parameter.direction == "in" and not parameter.array:
        return f"abi::from_integer<{kind.c}>(*{name})"
    if abi == "mpich" and kind.name != "file":
        return name
    if parameter.array:
        return (f"handle_array<{kind.c}>({name}, {_length(procedure, parameter)}, "
                f"direction::{parameter.direction}, {kind.null}).get()")
    first = kind.null if parameter.direction == "out" else f"abi::from_integer<{kind.c}>(*{name})"
    return f"handle_result({name}, {first}).get()"


def _string(procedure: Procedure, parameter: Parameter) -> str:
    given = f"{parameter.name}, {parameter.name}_length"
    length = _length(procedure, parameter)
    if parameter.kind.name == "text":
        return f"string_lists({given}, {length}).heads()"
    if parameter.kind.name == "argv":
        return f"string_lists({given}, {length}).{'lists' if parameter.array else 'list'}()"
    if parameter.direction != "in":
        return f"string_result({given}, {length}).get()"
    # Only names and the texts of errors may begin with a blank.
    verbatim = procedure.stem.endswith(("_set_name", "_error_string"))
    return f"{'without_padding' if verbatim else 'trimmed'}({given}).c_str()"


def _owner_of_callbacks(procedure: Procedure) -> Optional[Parameter]:
    """The result that is to remember the callbacks' language."""
    if not any(map(is_callback, procedure.parameters)):
        return None
    return next((each for each in procedure.parameters if each.kind.name in REMEMBERING), None)


def _bridged(procedure: Procedure) -> list[str]:
    callbacks = [each.name for each in procedure.parameters if is_callback(each)]
    return [] if _owner_of_callbacks(procedure) else callbacks


def _number(procedure: Procedure, parameter: Parameter) -> str:
    kind, name = parameter.kind, parameter.name
    if parameter.direction == "in" and not parameter.array:
        if kind.c == "void*":
            return "bridge" if _bridged(procedure) else f"as_pointer(*{name})"
        return f"c_key(*{name})" if kind.name == "keyval" else f"*{name}"
    if parameter.row_length:
        return f"reinterpret_cast<int (*)[{parameter.row_length}]>({name})"
    if kind.name in ("weight", "errcode") and parameter.array:
        return f"{kind.name}s_argument({name})"
    if kind.name in ("aint", "attribute32") and procedure.c_type(parameter) == "int":
        if parameter.array:
            return f"widened({name}, {_length(procedure, parameter)}).data()"
        return f"truncated_result({name}).get()"
    if any(p.kind.name == "string" and p.length == name for p in procedure.parameters):
        return f"string_capacity({name}).get()"
    if kind.wide and not parameter.array and procedure.c_type(parameter) != "MPI_Count":
        return f"narrow_result({name}, {str(parameter.direction == 'inout').lower()}).get()"
    return name


def _argument(procedure: Procedure, parameter: Parameter, abi: str) -> str:
    kind, name = parameter.kind, parameter.name
    if parameter not in procedure.parameters:
        return "{}"
    if procedure.ignores(parameter):
        return "&unwanted"
    if name in _bridged(procedure):
        return f"unless_absent<MPI_{kind.name}>({name}, callback_bridge::{name})"
    if is_callback(parameter):
        return f"reinterpret_cast<{kind.c}>({name})"
    if kind.null:
        return _handle(procedure, parameter, abi)
    if kind.name in STRINGS:
        return _string(procedure, parameter)
    if kind.name == "buffer":
        return f"buffer_argument({name})"
    if kind.name == "status":
        return f"status_argument({name}, {_length(procedure, parameter)}).get()"
    if kind.name == "f08_status":
        return f"reinterpret_cast<MPI_F08_status*>({name})"
    return _number(procedure, parameter)


def _statements(procedure: Procedure, abi: str) -> list[str]:
    function = procedure.function
    language = f"language::fortran{'_mpi1' * procedure.takes('attribute32', 'state32')}"
    arguments = [f'"{procedure.stem}"', RETURN_ADDRESS]
    arguments += [str(procedure.wide).lower()] * function.row.has("width")
    arguments += [language] * function.row.has("language")
    arguments += [_argument(procedure, parameter, abi) for parameter in function.parameters]
    call = f"entry::{function.name}({', '.join(arguments)});"
    if not procedure.has_ierror:
        return ["return " * bool(procedure.result) + call]

    before, after = [], []
    for parameter in procedure.parameters:
        if procedure.ignores(parameter):
            before.append(f"void* unwanted = {parameter.name};")
        if parameter.kind.name == "index":
            before.append(f"*{'outcount' if parameter.array else parameter.name} = MPI_UNDEFINED;")
            after.append(f"count_from_one({parameter.name}, "
                         f"{'*outcount' if parameter.array else 1});")
    if owner := _owner_of_callbacks(procedure):
        after.append(f"if (code == MPI_SUCCESS) convention_of(handle_kind::{owner.kind.name}, "
                     f"to_bits(*{owner.name})).written_in = {language};")
    if callbacks := _bridged(procedure):
        before.append(f"auto* bridge = new callback_bridge({', '.join(callbacks)}, extra_state);")
        after.append("if (code != MPI_SUCCESS) delete bridge;")
    return [*before, "const int code = " + call, *after, "set_ierror(ierror, code);"]


def _scope(procedure: Procedure) -> str:
    return next((f"{p.kind.scope}(abi::from_integer<{p.kind.c}>(*{p.name}))"
                 for p in procedure.parameters if p.kind.scope and p.direction == "in"),
                "on_comm(MPI_COMM_NULL)")


def _least_size(procedure: Procedure, index: int) -> str:
    """The count and datatype that the buffer at this place must hold on every rank, if any."""
    parameters = procedure.parameters
    if any(each.name == "root" for each in parameters) and parameters[index].name != "buffer":
        return ""
    size = list(dropwhile(lambda each: each.kind.name == "buffer", parameters[index:]))[:2]
    if [each.kind.name for each in size if not each.array] != ["count", "datatype"]:
        return ""
    return ", ".join("*" + each.name for each in size)


def _section_statements(procedure: Procedure, plain: str) -> list[str]:
    """Makes each array section fit for the procedure `plain`, which takes addresses."""
    parameters = procedure.parameters
    given = {each.name: each.name for each in parameters}
    has_blocks = procedure.function.row.has("collective") and procedure.takes("comm")
    has_request = procedure.takes("request")
    before, after = [], []
    for index, parameter in enumerate(parameters):
        name = parameter.name
        if parameter.kind.name != "buffer":
            continue
        count_and_type = parameters[index + 1:index + 3]
        if not parameter.kept or (has_blocks and has_request):
            before.append(f"staged_section {name}_({name}, direction::{parameter.direction});")
            if size := _least_size(procedure, index):
                before.append(f"{name}_.must_hold({size});")
            after += [f"if (code == MPI_SUCCESS) {name}_.leave_to(*request);"] * parameter.kept
            given[name] = f"{name}_.get()"
        elif [each.kind.name for each in count_and_type] == ["count", "datatype"]:
            count, datatype = (each.name for each in count_and_type)
            before.append(f"typed_section {name}_({name}, *{count}, *{datatype});")
            given |= {name: f"{name}_.address", datatype: f"&{name}_.datatype",
                      count: f"&{name}_.{'large_count' if procedure.wide else 'count'}"}
        else:
            whole = has_request or parameter.direction == "inout"
            given[name] = f"{'contiguous_address' if whole else 'first_address'}({name})"
    lengths = [f"{each.name}_length" for each in parameters if each.kind.name in STRINGS]
    call = f"{plain}({', '.join([*given.values(), '&code', *lengths])});"
    return ["int code = MPI_SUCCESS;",
            "try {", *("  " + line for line in [*before, call, *after]), "} catch (...) {",
            f'  code = report_exception({_scope(procedure)}, "{procedure.stem}");', "}",
            "set_ierror(ierror, code);"]


def _bound_entry(procedure: Procedure) -> str:
    """It goes on through the procedure's own symbol, which a profiler may have replaced."""
    arguments = [f"native_descriptor({each.name}).get()" if each.kind.name == "buffer"
                 else each.name for each in procedure.parameters]
    return (f"ONWARD_API void {procedure.binding_label}({_signature(procedure, True)}) {{\n"
            f"  alias_{procedure.specific(True).lower()}_({', '.join(arguments)}, ierror);\n}}")


def source(table: Table, abi: str) -> str:
    lines = []
    # Most procedures of mpi_f08 are those of mpif.h under another name.
    names: dict[str, str] = {}

    def define(procedure: Procedure, statements: list[str], descriptors: bool) -> str:
        text = "\n  ".join([f"({_signature(procedure, descriptors)}) {{", *statements]) + "\n}"
        if text not in names:
            names[text] = "fortran_" + procedure.specific(descriptors)
            lines.append(f"{procedure.result or 'void'} {names[text]}{text}")
        lines.extend(f"ONWARD_EXPORT_AS({symbol}, {names[text]})"
                     for symbol in procedure.symbols(abi, descriptors))
        return names[text]

    for procedure in procedures(table, abi):
        plain = define(procedure, _statements(procedure, abi), descriptors=False)
        if procedure.modern and procedure.takes("buffer"):
            define(procedure, _section_statements(procedure, plain), descriptors=True)
        if procedure.binding_label:
            lines.append(_bound_entry(procedure))
    headers = ["entries.hpp", "fortran/arguments.hpp", "fortran/callbacks.hpp",
               "fortran/sections.hpp", "fortran/strings.hpp"]
    return "\n".join([*(f'#include "{header}"' for header in headers), "", "// NOLINTBEGIN",
                      "namespace onward::mpi::fortran {", 'extern "C" {', *lines, "}", "}",
                      "// NOLINTEND", ""])
