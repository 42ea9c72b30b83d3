"""Writes the entry points.

Each shape of a row gets one function in namespace `entry`, which takes the name to report, the
caller's address and the widest arguments. It checks them, calls the body and turns what that throws
into an MPI error. Every language's functions only convert their arguments and call it.
"""

from kinds import KINDS
from table import Function, Parameter

RETURN_ADDRESS = "__builtin_return_address(0)"


def _entry_parameter(parameter: Parameter) -> str:
    if not parameter.kind.wide:
        return parameter.declaration()
    if parameter.array:
        return f"integer_array {parameter.name}"
    return f"MPI_Count{'' if parameter.direction == 'in' else '*'} {parameter.name}"


def signature(function: Function, name: str) -> str:
    first = ["[[maybe_unused]] const char* call", "[[maybe_unused]] const void* from"]
    first += ["bool wide"] * function.row.has("width")
    first += ["language caller"] * function.row.has("language")
    parameters = first + [_entry_parameter(parameter) for parameter in function.parameters]
    return f"{function.row.result} {name}({', '.join(parameters)})"


def arguments_of(function: Function, caller: str = "from") -> str:
    """What passes on all that an entry point took."""
    first = ["call", caller] + ["wide"] * function.row.has("width")
    first += ["caller"] * function.row.has("language")
    return ", ".join(first + [parameter.name for parameter in function.parameters])


def is_observed(function: Function) -> bool:
    return not function.row.has("returns") and not function.row.has("tool")


def _checked(parameter: Parameter, function: Function) -> str:
    """The expression that checks an argument for the body; empty if it goes as it came."""
    kind, name = parameter.kind, parameter.name
    if parameter.raw or parameter.length or kind.by_address:
        return ""
    if parameter.direction != "in":
        pointer = f"static_cast<void**>({name})" if kind.c == "void*" else name
        return f'mpi::required({pointer}, "{name}")'
    # Whether the datatype and the operation of a buffer matter depends on the other arguments.
    has_buffer = any(other.kind.name == "buffer" for other in function.parameters)
    if not kind.lookup or (has_buffer and kind.name in ("datatype", "op")):
        return ""
    return f"{kind.lookup}({name})"


def _scope(function: Function) -> str:
    """Whose error handler hears of a failure."""
    if kind := KINDS.get(function.row.options.get("errors", "")):
        return f"{kind.scope}({kind.null})"
    for parameter in function.parameters:
        kind, name = parameter.kind, parameter.name
        if kind.scope and parameter.direction == "in":
            return f"{kind.scope}({name})"
        if kind.scope and parameter.direction == "inout":
            return f"{kind.scope}({name} != nullptr ? *{name} : {kind.null})"
    return "on_comm(MPI_COMM_NULL)"


def _body_call(function: Function) -> list[str]:
    row = function.row
    lines = []
    given = {parameter.name: parameter.name for parameter in function.parameters}
    # Handles come first, since a call before MPI_Init fails on them with the best message.
    for parameter in sorted(function.parameters, key=lambda each: each.direction != "in"):
        if check := _checked(parameter, function):
            lines.append(f"auto& {parameter.name}_ = {check};")
            given[parameter.name] += "_"
    arguments = [given.get(parameter.name, "MPI_STATUS_IGNORE") for parameter in row.parameters]
    if row.has("width"):
        arguments.insert(0, "wide")
    if row.has("language"):
        arguments.insert(0, "caller")
    if row.shaped:
        request = ", &request_" if function.shape in ("nonblocking", "persistent") else ""
        arguments.insert(0, f"call_form{{call_shape::{function.shape}, {{call}}{request}}}")
        if function.shape == "persistent" and row.has("collective"):
            lines.append("hints_of(info);")
    elif row.has("site"):
        arguments.insert(0, "call_site{call}")
    body = "mpi_" + row.options.get("body", row.name).lower()
    return lines + [f"{'return ' * row.has('returns')}{body}({', '.join(arguments)});"]


def _statements(function: Function) -> list[str]:
    if function.row.has("returns"):
        return _body_call(function)
    handled = not function.row.has("tool")
    # A program may free what a failed call was to make.
    clear = [f"if ({p.name} != nullptr) *{p.name} = {p.kind.null};" for p in function.parameters
             if p.kind.null and p.direction == "out" and not p.array]
    report = "report_exception(scope, call)" if handled else "code_of_exception()"
    detour = ("if (observing && from != nullptr) [[unlikely]] "
              f"return observed::{function.name}({arguments_of(function)});")
    return [*[detour] * is_observed(function),
            *[f"const error_scope scope = {_scope(function)};"] * handled,
            "try {", *("  " + line for line in _body_call(function)), "  return MPI_SUCCESS;",
            "} catch (...) {", *("  " + line for line in clear), f"  return {report};", "}"]


def definition(head: str, statements: list[str]) -> str:
    return "\n".join([head + " {", *("  " + line for line in statements), "}"])


def _c_argument(parameter: Parameter, wide: bool) -> str:
    kind = parameter.kind
    if not kind.wide or parameter.array or parameter.direction == "in":
        return parameter.name
    if wide and kind.wide == "MPI_Count":
        return parameter.name
    return f"narrow_result({parameter.name}, {str(parameter.direction == 'inout').lower()}).get()"


def _definitions(function: Function) -> list[str]:
    row = function.row
    entry = f"entry::{function.name}"
    inlined = f"inlined_{function.name}"
    hot = row.has("hot") and function.shape != "persistent"
    if hot:
        parts = [definition("[[gnu::always_inline]] inline " + signature(function, inlined),
                            _statements(function)),
                 definition(signature(function, entry),
                            [f"return {inlined}({arguments_of(function)});"])]
    else:
        parts = [definition(signature(function, entry), _statements(function))]
    for name, wide in function.c_names():
        arguments = [f'"{name}"', RETURN_ADDRESS] + [str(wide).lower()] * row.has("width")
        arguments += ["language::c"] * row.has("language")
        arguments += [_c_argument(parameter, wide) for parameter in function.parameters]
        target = inlined if hot and not wide else entry
        parameters = function.c_parameters(wide)
        parts += [definition(f'extern "C" ONWARD_API {row.result} P{name}({parameters})',
                             [f"return {target}({', '.join(arguments)});"]),
                  f'extern "C" ONWARD_API [[gnu::weak, gnu::alias("P{name}")]] '
                  f"{row.result} {name}({parameters});"]
    return parts


def source_file(includes: set[str], namespace: str, parts: list[str]) -> str:
    return "\n".join([*(f'#include "{header}"' for header in sorted(includes)), "",
                      "// NOLINTBEGIN", f"namespace {namespace} {{", "", *parts, "",
                      f"}}  // namespace {namespace}", "// NOLINTEND", ""])


def declarations(functions: list[Function]) -> str:
    parts = [f"[[gnu::noinline]] {signature(function, function.name)};" for function in functions]
    detours = [f"{signature(function, function.name)};" for function in functions
               if is_observed(function)]
    return ("#pragma once\n\n" + source_file({"core/entry.hpp"}, "onward::mpi::entry", parts) +
            source_file(set(), "onward::mpi::observed", detours))


def family(functions: list[Function]) -> str:
    """It must follow the family's bodies in one translation unit."""
    headers = {parameter.kind.header for function in functions for parameter in function.parameters
               if parameter.direction == "in" and _checked(parameter, function)}
    parts = [part for function in functions for part in _definitions(function)]
    return source_file(headers | {"entries.hpp"}, "onward::mpi", parts)
