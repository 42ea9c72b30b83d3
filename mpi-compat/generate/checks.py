"""Writes the statements that tell the checker of a call: from its row, and from spec/checks.txt."""

import re
from functools import cache
from pathlib import Path

from table import Function, Parameter

HEADERS = ["check/checked_call.hpp"]

# The standard lets any thread call these at any time.
ANY_THREAD = re.compile(r"Initialized|Finalized|Query_thread|Is_thread_main|Abort|Get_version"
                        r"|Get_library_version|Errhandler_free"
                        r"|(Info|Error|Add_error|Remove_error|Session|Abi)_\w+")
# The handles that a program must free, with what a report calls them.
OWNED = {"comm": "communicator", "datatype": "datatype", "file": "file", "group": "group",
         "info": "info object", "op": "operation", "win": "window"}
# It gives a handle that the program need not free.
LENDS = {"Comm_get_parent"}
# Only some ranks of their communicator call these; or no library makes them wait, so that programs
# call them in any order.
UNORDERED = {"Comm_create_group", "Comm_free", "Comm_set_info", "Win_set_info", "File_set_info"}


@cache
def _entries() -> dict[str, list[str]]:
    path = Path(__file__).resolve().parent.parent / "spec/checks.txt"
    entries = {}
    for found in re.finditer(r"^\w.*(?:\n +\S.*)*", path.read_text(), re.MULTILINE):
        names, _, calls = " ".join(found[0].split()).partition(": ")
        entries.update({name: calls.split("; ") for name in names.split()})
    return entries


def _handles(function: Function, direction: str) -> list[Parameter]:
    return [p for p in function.parameters
            if p.kind.name in OWNED and p.direction == direction and not p.array]


def _joining(function: Function) -> list[str]:
    row = function.row
    if not row.has("collective"):
        return []
    among = [p for p in function.parameters
             if p.kind.name in ("comm", "win", "file") and p.direction != "out"]
    if not among or row.has("extension") or row.name in UNORDERED:
        return ["signal()"]
    first = among[0]
    handle = first.name if first.direction == "in" else f"pointee({first.name})"
    return [f"join_{first.kind.name}({handle})"]


def _frees(function: Function) -> list[Parameter]:
    return [] if function.name == "Type_commit" else _handles(function, "inout")


def _describing(function: Function) -> list[str]:
    listed = _entries().get(function.row.name, [])
    return (_joining(function) + [call for call in listed if not call.startswith("then ")] +
            [f"free_{p.kind.name}({p.name})" if p.kind.name in ("comm", "win", "file")
             else f"free({p.name})" for p in _frees(function)])


def _concluding(function: Function) -> list[str]:
    calls = [call.removeprefix("then ") for call in _entries().get(function.row.name, [])
             if call.startswith("then ")]
    if function.name not in LENDS:
        calls += [f'made(handle_kind::{"window" if p.kind.name == "win" else p.kind.name}, '
                  f'to_bits(*{p.name}), "{OWNED[p.kind.name]}")' for p in _handles(function, "out")]
    return calls


def _request(function: Function) -> str:
    return next((p.name for p in function.parameters
                 if p.kind.name == "request" and p.direction == "out"), "nullptr")


def before(function: Function) -> list[str]:
    form = "blocking"
    if _request(function) != "nullptr":
        form = "persistent" if function.name.endswith("_init") else "nonblocking"
    name, _ = function.c_names()[0]
    any_thread = ", true" * bool(ANY_THREAD.fullmatch(function.name))
    lines = [f'checked_call checked("{name}", scope, check::call_form::{form}'
             f"{any_thread});"]
    calls = [f"checked.{call};" for call in _describing(function)]
    if function.row.name in _entries():
        calls += [f"{p.name} = checked.{'statuses' if p.array else 'status'}({p.name});"
                  for p in function.parameters if p.kind.name == "status"]
    if calls:
        lines += ["if (checked) try {", *("  " + call for call in calls), "  checked.begin();",
                  "} catch (const std::exception&) { checked.doubt(); }"]
    return lines


def after(function: Function) -> list[str]:
    calls = _concluding(function)
    if not calls and not _describing(function) and _request(function) == "nullptr":
        return []
    return [f"if (checking && checked.end(code, {_request(function)})) {{",
            *(f"  checked.{call};" for call in calls), "}"]
